//go:build e2e

package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/faults/beat"
	"github.com/keelson-project/cluster-api-provider-keelson/testsuite/lab"
	"github.com/keelson-project/cluster-api-provider-keelson/workflows"
)

// writeMachinesOnly stands in for the back-off that keeps an informer from its watch after an API server's restart.
var writeMachinesOnly = rbacv1.PolicyRule{
	APIGroups: []string{clusterv1.GroupVersion.Group}, Resources: []string{"machines"}, Verbs: []string{"create", "delete", "get", "patch", "update"},
}

// lagBehind has Cluster API see an upgrade's end in all its objects but the Machines.
func (h *harness) lagBehind(t *testing.T) {
	require.NotEmpty(t, h.subjects)
	s, ctx := h.subjects[0], t.Context()
	require.NoError(t, s.prepare(ctx, upgrade))
	role := &rbacv1.ClusterRole{}
	require.NoError(t, theLab.Management.Get(ctx, client.ObjectKey{Name: "capi-manager-role"}, role))
	blind := role.DeepCopy()
	for i, rule := range blind.Rules {
		blind.Rules[i].Resources = slices.DeleteFunc(rule.Resources, func(r string) bool { return r == "machines" })
	}
	blind.Rules = append(blind.Rules, writeMachinesOnly)
	defer func() { assert.NoError(t, theLab.Management.Patch(ctx, role, client.MergeFrom(blind.DeepCopy()))) }()

	f := &fault{name: "Machines lag", begin: func(_ *hold, ctx context.Context) error {
		if err := theLab.Management.Patch(ctx, blind.DeepCopy(), client.MergeFrom(role)); err != nil {
			return err
		}
		return errors.Join(awaitAggregated(ctx), theLab.Stop(ctx, lab.APIServer))
	}, end: restart(lab.APIServer, lab.Manager)}
	at := point{visit: visit{Step: beat.Step{Workflow: workflows.UpgradeNode.Type, Name: "uncordon"}}, kind: beat.Start}
	_, err := s.perform(ctx, trial{upgrade, f, []point{at}}, f.strikeAlone)
	require.NoError(t, err)

	var v view
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		v, err = s.look(ctx, theLab.Management)
		require.NoError(c, err)
		log, err := theLab.Logs(ctx, "capi-core")
		require.NoError(c, err)
		refused := "Machine " + v.machines.Items[0].Name + " was upgraded in place to " + s.version()
		assert.True(c, strings.Contains(string(log), refused) || s.checkObjects(v) != nil, "the MachineSet has not written its Machine")
	}, *patience, time.Second)
	assert.NoError(t, s.checkObjects(v))
}

func awaitAggregated(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, *patience, true, func(ctx context.Context) (bool, error) {
		role := &rbacv1.ClusterRole{}
		err := theLab.Management.Get(ctx, client.ObjectKey{Name: "capi-aggregated-manager-role"}, role)
		return slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return r.String() == writeMachinesOnly.String() }), err
	})
}
