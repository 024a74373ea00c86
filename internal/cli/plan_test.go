//go:build integration

package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/testenv"
)

func (s *premises) startPod(t *testing.T, namespace, name, host string, labels map[string]string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: s.namespace + "-" + host, Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}
	require.NoError(t, env.Client.Create(t.Context(), pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	require.NoError(t, env.Client.Status().Update(t.Context(), pod))
}

// failedChecks maps each to its message.
func (s *premises) failedChecks(t *testing.T, version string) (plan, map[string]string) {
	var out screen
	cmd := Upgrade()
	cmd.SilenceErrors = true
	require.ErrorContains(t, execute(t.Context(), cmd, &out, s.namespace, "prod", "--to", version, "--plan", "-o", "json"), "checks failed")
	var p plan
	require.NoError(t, json.Unmarshal([]byte(out.String()), &p))
	failed := map[string]string{}
	for _, c := range p.Checks {
		if !c.Passed {
			failed[c.Name] = c.Message
		}
	}
	return p, failed
}

func TestPlanPassesInSpiteOfABudgetAndChangesNothing(t *testing.T) {
	s := newPremises(t)
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		s.startPod(t, metav1.NamespaceSystem, component+"-"+s.namespace+"-cp", "cp", map[string]string{"tier": "control-plane"})
	}
	web := map[string]string{"app": "web"}
	s.startPod(t, s.namespace, "web-1", "w2", web)
	require.NoError(t, env.Client.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: web}},
	}))
	before := get[infrav1.KKCluster](t, s, "prod-x7")

	assert.Equal(t, `Upgrade of cluster prod to v1.34.3. This is a plan: nothing was changed.

Order:
  1. Snapshot etcd on host cp
  2. Machine cp, 1 at a time
       cp: v1.33.4 -> v1.34.3, crictl v1.33.0 -> v1.34.0
  3. MachineSet workers, 2 at a time
       w1: v1.33.4 -> v1.34.3, crictl v1.33.0 -> v1.34.0
       w2: v1.33.4 -> v1.34.3, crictl v1.33.0 -> v1.34.0

Checks:
  ok      the request would be accepted
  ok      the version step is allowed
  ok      the Nodes and the control plane are Ready
  ok      etcd is healthy, asked on host cp
  ok      the disruption budgets can be read
  ok      crictl v1.34.0 for amd64 can be downloaded
  ok      kubeadm v1.34.3 for amd64 can be downloaded
  ok      kubectl v1.34.3 for amd64 can be downloaded
  ok      kubelet v1.34.3 for amd64 can be downloaded
  ok      host cp answers and has disk
  ok      host w1 answers and has disk
  ok      host w2 answers and has disk

Disruption budgets that would hold a drain up, as things are now:
  NS/web keeps pod NS/web-1 on host w2: it allows no disruption
`, strings.ReplaceAll(run(t, Upgrade(), s.namespace, "prod", "--to", "1.34.3", "--plan"), s.namespace, "NS"))
	assert.Equal(t, before, get[infrav1.KKCluster](t, s, "prod-x7"))
	assert.Contains(t, run(t, Upgrade(), s.namespace, "prod", "--to", oldVersion, "--plan"), "No node needs an upgrade")
}

func TestPlanGoesOnPastWhatItCannotCheck(t *testing.T) {
	s := newPremises(t)
	s.problem.Store(new("/var/lib is full, says " + sitePassword))
	require.NoError(t, env.Client.Delete(t.Context(), get[corev1.Secret](t, s, "prod-kubeconfig")))
	edit(t, s, "w1", func(h *infrav1.MachineInventory) { h.Spec.Auth.PrivateKeyPath = "/keys/id" })

	p, failed := s.failedChecks(t, "v1.34.99")
	for name, want := range map[string]string{
		"the Nodes and the control plane are Ready":    "read the kubeconfig",
		"the disruption budgets can be read":           "read the kubeconfig",
		"kubelet v1.34.99 for amd64 can be downloaded": "404",
		"host cp answers and has disk":                 "/var/lib is full, says [redacted]",
		"host w1 answers and has disk":                 "--files-dir",
	} {
		assert.Contains(t, failed[name], want, name)
	}
	assert.NotContains(t, failed, "crictl v1.34.0 for amd64 can be downloaded")
	assert.NotContains(t, p.String(), "No disruption budget")
	assert.Len(t, p.Groups, 2)
}

func TestPlanRefusesAClusterWithNoNode(t *testing.T) {
	s := newPremises(t)
	require.NoError(t, env.Client.DeleteAllOf(t.Context(), &clusterv1.Machine{}, client.InNamespace(s.namespace)))
	_, failed := s.failedChecks(t, newVersion)
	assert.Contains(t, failed["the version step is allowed"], "no node left to upgrade")
}

func TestPlanTriesTheTopologyInADryRun(t *testing.T) {
	const name = "Cluster API would take the version for the topology"
	s := newPremises(t)
	edit(t, s, "prod", func(c *clusterv1.Cluster) {
		c.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: "keelson"}, Version: oldVersion}
	})
	before := get[clusterv1.Cluster](t, s, "prod")
	p, _ := s.failedChecks(t, newVersion)
	assert.Contains(t, p.Checks, check{Name: name, Passed: true})
	assert.Equal(t, before, get[clusterv1.Cluster](t, s, "prod"))

	// A stand-in for Cluster API's webhook.
	createAll(t, s.namespace, testenv.Render(t, []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "${NAME}"}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [clusters]}]
  validations: [{expression: "request.namespace != '${NAME}'", message: an earlier upgrade has not ended}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "${NAME}"}
spec: {policyName: "${NAME}", validationActions: [Deny]}
`), map[string]string{"NAME": s.namespace}))
	require.Eventually(t, func() bool { return env.Client.Update(t.Context(), before, client.DryRunAll) != nil }, time.Minute, 50*time.Millisecond)
	_, failed := s.failedChecks(t, newVersion)
	assert.Contains(t, failed[name], "an earlier upgrade has not ended")
}

func TestPlanLogsInToNoHostWhoseKeyIsUnknown(t *testing.T) {
	s := newPremises(t)
	for _, name := range []string{"cp", "w1", "w2"} {
		edit(t, s, name, func(h *infrav1.MachineInventory) { h.Spec.HostKey = "" })
	}
	_, failed := s.failedChecks(t, "v1.35.0")
	assert.Contains(t, failed["the version step is allowed"], "skips a minor version")
	assert.Contains(t, failed["etcd is healthy, asked on host cp"], "host key is not known")
	assert.Zero(t, s.logins.Load())
	assert.Nil(t, get[infrav1.MachineInventory](t, s, "cp").Spec.PinnedHostKey)
}
