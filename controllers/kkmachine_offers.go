package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

// freshness is how long before a machine was made its host may have been inspected.
const freshness = 10 * time.Second

// supply is where a machine's host can come from.
type supply struct {
	offers []offer
	// pool is empty for a KKCluster's list.
	pool v1beta1.MachineInventoryPool
	// exhausted is what to say if no offer can be taken.
	exhausted verdict
	// controlPlaneFirst keeps the machine from a host that a control plane could use.
	controlPlaneFirst bool
}

// supplyFor lists the offers in the order of choice. The verdict is false if the machine cannot choose at all.
func (r *machineReconciler) supplyFor(ctx context.Context, s machineScope, kkCluster *v1beta1.KKCluster) (supply, verdict, error) {
	list := r.listSupply
	if s.Spec.PoolName() != "" {
		list = r.poolSupply
	}
	from, v, err := list(ctx, s, kkCluster)
	if err != nil || !v.ok {
		return from, v, err
	}
	if domains := domainsOf(s); len(domains) > 0 {
		from.offers = inDomains(from.offers, domains, orZero(s.machinePool).Name)
		from.exhausted.message += fmt.Sprintf(", labelled with one of the failure domains %v", domains)
	}
	return from, v, r.reserve(ctx, s, from.offers)
}

func (r *machineReconciler) listSupply(ctx context.Context, s machineScope, k *v1beta1.KKCluster) (supply, verdict, error) {
	hosts, err := r.sharedHosts(ctx, s.Namespace, byKKCluster, k.Name)
	if err != nil {
		return supply{}, verdict{}, err
	}
	from := supply{offers: listOffers(wishOf(s), k.Spec.Nodes.Instances, hosts), exhausted: notYet(v1beta1.WaitingForHostReason,
		"no free host suits the machine. Add one to the KKCluster's nodes.instances, with one of the roles %v", wishOf(s))}
	claimed, err := r.sharedHosts(ctx, s.Namespace, byCluster, s.cluster.Name)
	if err != nil {
		return from, verdict{}, err
	}
	refuseTakenNames(from.offers, claimed)
	from.controlPlaneFirst, err = r.controlPlaneHasNoHost(ctx, s, hosts)
	return from, allWell, err
}

// refuseTakenNames keeps an entry from the name, and so the providerID, that a pool's host has in the Cluster.
func refuseTakenNames(offers []offer, clusterHosts []v1beta1.MachineInventory) {
	taken := map[string]string{}
	for i := range clusterHosts {
		if claim := clusterHosts[i].Spec.Claim; claim != nil {
			taken[claim.Hostname] = clusterHosts[i].Name
		}
	}
	for i, o := range offers {
		if rival := taken[o.hostname]; rival != "" && o.free() {
			offers[i].verdict = notYet(v1beta1.MemberConflictReason, "MachineInventory %s has that name in the Cluster: give the entry another", rival).about(o.hostname)
		}
	}
}

func (r *machineReconciler) poolSupply(ctx context.Context, s machineScope, _ *v1beta1.KKCluster) (supply, verdict, error) {
	name := s.Spec.PoolName()
	f, err := r.fleet(ctx, s.Namespace)
	i := slices.IndexFunc(f.pools, func(p v1beta1.MachineInventoryPool) bool { return p.Name == name && !deleting(&p) })
	if i < 0 {
		return supply{}, notYet(v1beta1.PoolMissingReason, "MachineInventoryPool %s does not exist, or is being deleted: create it, or name another", name), err
	}
	pool := &f.pools[i]
	if pool.Spec.ClusterName != s.cluster.Name {
		return supply{}, failed(v1beta1.PoolOfAnotherClusterReason,
			"MachineInventoryPool %s is bound to Cluster %s: change its clusterName, or name another pool", name, pool.Spec.ClusterName), nil
	}
	if _, err := pool.Image(s.machine.Spec.Version); err != nil {
		return supply{}, failed(v1beta1.ImageCatalogMissReason, "%v", err), nil
	}
	return supply{offers: poolOffers(wishOf(s), pool.Name, f.members(pool)), pool: *pool, exhausted: notYet(v1beta1.PoolExhaustedReason,
		"MachineInventoryPool %s has no available member that suits the machine. Add one, with one of the roles %v", name, wishOf(s))}, allWell, nil
}

// controlPlaneHasNoHost holds a worker back from the hosts that a control plane
// could use. Endpoints often name the first host, which must then be the control plane's.
func (r *machineReconciler) controlPlaneHasNoHost(ctx context.Context, s machineScope, listed []v1beta1.MachineInventory) (bool, error) {
	if util.IsControlPlaneMachine(s.machine) || !s.cluster.Spec.ControlPlaneRef.IsDefined() ||
		conditions.IsTrue(s.cluster, clusterv1.ClusterControlPlaneInitializedCondition) {
		return false, nil
	}
	for _, host := range listed {
		machine, err := find[clusterv1.Machine](ctx, r, s.Namespace, orZero(host.Spec.Claim).Machine)
		if err != nil || machine != nil && util.IsControlPlaneMachine(machine) {
			return false, err
		}
	}
	return true, nil
}

func wishOf(s machineScope) []v1beta1.Role {
	switch {
	case len(s.Spec.Roles) > 0:
		return s.Spec.Roles
	case util.IsControlPlaneMachine(s.machine):
		return []v1beta1.Role{v1beta1.ControlPlane}
	default:
		return []v1beta1.Role{v1beta1.Worker}
	}
}

func domainsOf(s machineScope) []string {
	if s.machine.Spec.FailureDomain != "" {
		return []string{s.machine.Spec.FailureDomain}
	}
	return orZero(s.machinePool).Spec.FailureDomains
}

// inDomains keeps the offers in those domains. The one in which the MachinePool has the fewest machines comes first.
func inDomains(offers []offer, domains []string, machinePool string) []offer {
	offers = slices.DeleteFunc(offers, func(o offer) bool { return o.host != nil && !slices.Contains(domains, domainOf(o.host)) })
	domain := func(o offer) string { return orZero(o.host).Labels[v1beta1.FailureDomainLabel] }
	machines := map[string]int{}
	for _, o := range offers {
		if o.host != nil && o.host.InUse() && machinePool != "" && o.host.Spec.Claim.MachinePool == machinePool {
			machines[domain(o)]++
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(machines[domain(a)], machines[domain(b)]) })
	return offers
}

// reserve keeps a host for the MachinePool that still refers to its Node. Cluster API would delete any other Node of that name.
func (r *machineReconciler) reserve(ctx context.Context, s machineScope, offers []offer) error {
	pools := &clusterv1.MachinePoolList{}
	if err := r.List(ctx, pools, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	referrers := map[string]string{}
	for i := range pools.Items {
		if pool := &pools.Items[i]; pool.Spec.ClusterName == s.cluster.Name && pool.Name != orZero(s.machinePool).Name {
			for _, node := range pool.Status.NodeRefs {
				referrers[node.Name] = pool.Name
			}
		}
	}
	for i, o := range offers {
		if pool := referrers[o.hostname]; pool != "" && o.free() {
			offers[i].verdict = notYet(v1beta1.WaitingForNodeReason, "MachinePool %s still refers to its Node", pool).about(o.hostname)
		}
	}
	return nil
}

// isFresh is false for a host that may have died since it was inspected, before the machine was made.
func isFresh(host *v1beta1.MachineInventory, m *v1beta1.KKMachine) bool {
	since := m.CreationTimestamp.Add(-freshness)
	return host.CreationTimestamp.After(since) || orZero(host.Spec.InspectAfter).After(since)
}

// refresh has as many hosts inspected again as machines wait, so that those need not wait for one another.
func (r *machineReconciler) refresh(ctx context.Context, s machineScope, offers []offer) error {
	waiting := max(1, len(r.waiting(ctx, supplyOf(s.KKMachine))))
	// The API server's clock may be ahead of ours.
	now := metav1.NewTime(slices.MaxFunc([]time.Time{time.Now(), s.CreationTimestamp.Time}, time.Time.Compare))
	for _, o := range offers {
		if waiting == 0 {
			break
		}
		if !o.free() {
			continue
		}
		waiting--
		if !isFresh(o.host, s.KKMachine) {
			host := o.host.DeepCopy()
			if err := r.update(ctx, host, func() { host.Spec.InspectAfter = &now }); err != nil {
				return err
			}
		}
	}
	return nil
}
