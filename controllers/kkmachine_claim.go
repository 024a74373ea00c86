package controllers

import (
	"context"
	"crypto/rand"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/distribution"
)

const tokenLength = 12

func newToken() string { return strings.ToLower(rand.Text()[:tokenLength]) }

// hostUnder returns the named host if it is under the claim with this token.
// A "no" is never taken from the cache, which may lag behind the claim.
func (b base) hostUnder(ctx context.Context, namespace, name, token string) (*v1beta1.MachineInventory, error) {
	for _, reader := range []client.Reader{b.Client, b.live} {
		host, err := find[v1beta1.MachineInventory](ctx, reader, namespace, name)
		if err != nil || host != nil && host.Spec.Claim != nil && host.Spec.Claim.Token == token {
			return host, err
		}
	}
	return nil, nil
}

// heldHost returns the host that the machine has claimed, or nil.
func (r *machineReconciler) heldHost(ctx context.Context, m *v1beta1.KKMachine) (*v1beta1.MachineInventory, error) {
	host, err := r.hostUnder(ctx, m.Namespace, m.Annotations[v1beta1.HostAnnotation], m.Annotations[v1beta1.ClaimAnnotation])
	if err != nil {
		return nil, err
	}
	// A copy of a KKMachine has its annotations, but not its host.
	if host != nil && host.Spec.Claim.KKMachine == m.Name {
		return host, nil
	}
	// A KKMachine restored from before its claim finds the claim by name.
	named, err := r.hosts(ctx, m.Namespace, byKKMachine, m.Name)
	for i := range named {
		if claim := named[i].Spec.Claim; claim.Serving() {
			return &named[i], r.recordCandidate(ctx, m, &named[i], claim.Token)
		}
	}
	return nil, err
}

// claim takes a host for the machine. If it returns none, the conditions say why.
func (r *machineReconciler) claim(ctx context.Context, s machineScope) (taken *v1beta1.MachineInventory, _ error) {
	if v := mayClaim(s); !v.ok {
		showMachine(s.KKMachine, v)
		return nil, nil
	}
	kkCluster, err := find[v1beta1.KKCluster](ctx, r, s.Namespace, s.cluster.Spec.InfrastructureRef.Name)
	if err != nil {
		return nil, err
	}
	if kkCluster == nil || deleting(kkCluster) {
		showMachine(s.KKMachine, notYet(v1beta1.WaitingForClusterInfrastructureReason, "Cluster %s has no KKCluster", s.cluster.Name))
		return nil, nil
	}
	if _, err := distribution.Of(kkCluster).Versions(s.machine.Spec.Version, s.Spec.ContainerManager, false); err != nil {
		showMachine(s.KKMachine, failed(v1beta1.InvalidConfigurationReason, "Machine %s: %v", s.machine.Name, err))
		return nil, nil
	}
	from, chosen, v, err := r.pickFor(ctx, s, kkCluster)
	if chosen == nil {
		if err == nil {
			showMachine(s.KKMachine, v)
		}
		return nil, err
	}
	defer func() {
		if r.picks.end(chosen.host, taken != nil); taken == nil {
			r.readings.end(supplyOf(s.KKMachine))
		}
	}()
	if !isFresh(chosen.host, s.KKMachine) {
		showMachine(s.KKMachine, notYet(v1beta1.WaitingForHostReason, awaitingInspection))
		return nil, r.refresh(ctx, s, from.offers)
	}

	claim := v1beta1.Claim{
		Stage: v1beta1.ClaimJoining, Hostname: chosen.hostname, Cluster: s.cluster.Name, KKCluster: kkCluster.Name, Machine: s.machine.Name, KKMachine: s.Name,
		Pool: from.pool.Name, ReprovisionFirst: from.pool.Spec.Reprovision.AtClaim(),
	}
	if s.machinePool != nil {
		claim.MachinePool, claim.Versions = s.machinePool.Name, &v1beta1.ComponentVersions{Kubernetes: s.machine.Spec.Version}
	}
	host := chosen.host.DeepCopy()
	if err := r.take(ctx, s.KKMachine, host, claim); err != nil {
		return nil, err
	}
	return host, nil
}

// take records the candidate on the machine first, so that a crash cannot leave a claim that no machine knows
// of. The record names the host's version, and only a write at that version can follow from it.
func (r *machineReconciler) take(ctx context.Context, m *v1beta1.KKMachine, host *v1beta1.MachineInventory, claim v1beta1.Claim) error {
	if err := confirm(ctx, r.live, host); err != nil {
		return err
	}
	claim.Token = m.Annotations[v1beta1.ClaimAnnotation]
	if m.Annotations[v1beta1.HostAnnotation] != host.Name || m.Annotations[v1beta1.HostVersionAnnotation] != host.ResourceVersion {
		if err := r.voidCandidate(ctx, m); err != nil {
			return err
		}
		claim.Token = newToken()
		if err := r.recordCandidate(ctx, m, host, claim.Token); err != nil {
			return err
		}
	} else if err := confirm(ctx, r.live, m); err != nil {
		return err
	}
	return r.update(ctx, host, func() { host.Spec.Claim = &claim })
}

// voidCandidate makes sure that no claim, by this manager or another, can still come of the machine's record.
func (r *machineReconciler) voidCandidate(ctx context.Context, m *v1beta1.KKMachine) error {
	host, err := find[v1beta1.MachineInventory](ctx, r.live, m.Namespace, m.Annotations[v1beta1.HostAnnotation])
	if host == nil {
		return err
	}
	if claim := host.Spec.Claim; claim != nil && claim.KKMachine == m.Name && claim.Token == m.Annotations[v1beta1.ClaimAnnotation] {
		return errStale
	}
	if host.ResourceVersion != m.Annotations[v1beta1.HostVersionAnnotation] {
		return nil
	}
	// Any write gives the host another version.
	return r.update(ctx, host, func() {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, v1beta1.HostVersionAnnotation, host.ResourceVersion)
	})
}

func (r *machineReconciler) recordCandidate(ctx context.Context, m *v1beta1.KKMachine, host *v1beta1.MachineInventory, token string) error {
	return r.update(ctx, m, func() {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.HostAnnotation, host.Name)
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.HostVersionAnnotation, host.ResourceVersion)
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.ClaimAnnotation, token)
	})
}

func mayClaim(s machineScope) verdict {
	switch {
	case ptr.Deref(s.Spec.ProviderID, "") != "":
		return failed(v1beta1.InstanceNotFoundReason, "the claim on host %s is gone: restore its MachineInventory, or delete the Machine", ptr.Deref(s.Spec.InstanceID, ""))
	case deleting(s.machine):
		return notYet(v1beta1.DeletingReason, "Machine %s is being deleted", s.machine.Name)
	case !ptr.Deref(s.cluster.Status.Initialization.InfrastructureProvisioned, false):
		return notYet(v1beta1.WaitingForClusterInfrastructureReason, "waiting for the KKCluster to be provisioned")
	default:
		return allWell
	}
}
