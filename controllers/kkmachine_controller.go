package controllers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/predicates"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/machinepool"
	"github.com/keelson-project/cluster-api-provider-keelson/workflows"
)

// machineReconciler gives a Machine a host and a KKInstance, and asks for the clean once the Machine is drained.
type machineReconciler struct {
	base
	picks    picks
	readings readings
}

// machineScope is a KKMachine and the objects around it. All but the first may be nil.
type machineScope struct {
	*v1beta1.KKMachine
	machine *clusterv1.Machine
	cluster *clusterv1.Cluster
	// machinePool has completed machine.
	machinePool *clusterv1.MachinePool
}

func (r *machineReconciler) setup(mgr ctrl.Manager) error {
	inCluster, err := util.ClusterToTypedObjectsMapper(r.Client, &v1beta1.KKMachineList{}, mgr.GetScheme())
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1beta1.KKMachine{}).
		WithOptions(concurrently()).
		Owns(&v1beta1.KKInstance{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(util.MachineToInfrastructureMapFunc(v1beta1.GroupVersion.WithKind("KKMachine")))).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(inCluster), clusterEvents(
			predicates.ClusterPausedTransitionsOrInfrastructureProvisioned(mgr.GetScheme(), mgr.GetLogger()),
			predicates.ClusterControlPlaneInitialized(mgr.GetScheme(), mgr.GetLogger()))).
		Watches(&v1beta1.MachineInventory{}, enqueueFromHost(byKKMachine)).
		Watches(&v1beta1.MachineInventory{}, handler.EnqueueRequestsFromMapFunc(r.heirs)).
		Watches(&v1beta1.MachineInventory{}, r.wakeWaiting(func(host client.Object) []string {
			return []string{host.GetLabels()[clusterv1.ClusterNameLabel], poolKey(host.GetAnnotations()[v1beta1.PoolAnnotation])}
		})).
		Watches(&v1beta1.MachineInventoryPool{}, r.wakeWaiting(func(pool client.Object) []string { return []string{poolKey(pool.GetName())} }),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&clusterv1.MachinePool{}, r.wakeWaiting(func(client.Object) []string { return []string{anySupply} })).
		Complete(r)
}

func (r *machineReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	s := machineScope{KKMachine: &v1beta1.KKMachine{}}
	mine, err := r.fetch(ctx, req, s.KKMachine)
	if !mine {
		return ctrl.Result{}, err
	}
	if s.machine, err = find[clusterv1.Machine](ctx, r, s.Namespace, ownerName(s, "Machine")); err != nil {
		return ctrl.Result{}, err
	}
	clusterName := s.Labels[clusterv1.ClusterNameLabel]
	if s.machine != nil {
		clusterName = s.machine.Spec.ClusterName
		if s.machinePool, err = machinepool.Complete(ctx, r, s.machine, ""); err != nil {
			return ctrl.Result{}, err
		}
	}
	if s.cluster, err = find[clusterv1.Cluster](ctx, r, s.Namespace, clusterName); err != nil {
		return ctrl.Result{}, err
	}
	return r.reconcile(ctx, s.cluster, s.KKMachine, func() (time.Duration, error) {
		host, err := r.heldHost(ctx, s.KKMachine)
		if err != nil {
			return 0, err
		}
		switch inherited, err := r.inheritedBy(ctx, s.KKMachine); {
		case err != nil:
			return 0, err
		case inherited != nil:
			return 0, r.inherit(ctx, s, inherited, host)
		case deleting(s):
			return r.remove(ctx, s, host)
		case s.machine == nil || s.cluster == nil:
			showMachine(s.KKMachine, notYet(v1beta1.WaitingForOwnerReason, "waiting for Cluster API to adopt this object"))
			return 0, nil
		}
		if err := r.hold(ctx, s.KKMachine, v1beta1.MachineFinalizer); err != nil {
			return 0, err
		}
		if host == nil {
			if host, err = r.claim(ctx, s); host == nil {
				return 0, err
			}
		}
		return r.occupy(ctx, s, host)
	}, func() (time.Duration, error) { return 0, r.mirrorUpgrade(ctx, s.KKMachine) })
}

// mirrorUpgrade goes on in a pause, since an upgrade brings one with it.
func (r *machineReconciler) mirrorUpgrade(ctx context.Context, m *v1beta1.KKMachine) error {
	instance, err := find[v1beta1.KKInstance](ctx, r, m.Namespace, m.Annotations[v1beta1.HostAnnotation])
	if instance == nil || !belongsTo(instance, m) || deleting(m) {
		return err
	}
	if upgrade := workflows.UpgradeNode.Type; orZero(instance.Status.Operation).Type == upgrade || orZero(m.Status.Operation).Type == upgrade {
		mirrorInstance(m, instance)
	}
	return nil
}

// remove asks for the clean, and lets the KKMachine go once that is verified or given up.
func (r *machineReconciler) remove(ctx context.Context, s machineScope, host *v1beta1.MachineInventory) (time.Duration, error) {
	if host != nil {
		if err := r.endStay(ctx, s, host); err != nil {
			return 0, err
		}
	} else if err := r.voidCandidate(ctx, s.KKMachine); err != nil {
		return 0, err
	}
	instance, err := find[v1beta1.KKInstance](ctx, r, s.Namespace, s.Annotations[v1beta1.HostAnnotation])
	if err != nil {
		return 0, err
	}
	if instance != nil && !belongsTo(instance, s.KKMachine) {
		instance = nil
	}

	switch {
	case host != nil && !host.Spec.Claim.ReleasesMachine():
		showLeaving(s.KKMachine, instance, host.Spec.Claim)
		return 0, nil
	case instance != nil && deleting(instance):
		// An instance that has lost its owner wakes nobody when it goes.
		return time.Second, nil
	case instance != nil:
		return 0, client.IgnoreNotFound(r.Delete(ctx, instance, client.Preconditions{UID: &instance.UID}))
	default:
		return 0, r.letGo(ctx, s.KKMachine, v1beta1.MachineFinalizer)
	}
}

// belongsTo is false for a copy of the instance's KKMachine, which has the same annotations.
func belongsTo(instance *v1beta1.KKInstance, m *v1beta1.KKMachine) bool {
	owner := metav1.GetControllerOf(instance)
	return (owner == nil || owner.Name == m.Name) &&
		instance.Annotations[v1beta1.ClaimAnnotation] == m.Annotations[v1beta1.ClaimAnnotation]
}

// showLeaving sets Ready once only: a flip and back would move its transition time. The instance may be nil.
func showLeaving(m *v1beta1.KKMachine, instance *v1beta1.KKInstance, claim *v1beta1.Claim) {
	switch {
	case claim.Unadopted():
		leftUncleaned(claim).set(m, v1beta1.AdoptedCondition)
		fallthrough
	case !claim.WantsClean():
		notYet(v1beta1.WaitingForMachineDeletionReason,
			"the host is cleaned only once Cluster API has drained Machine %s: delete that Machine", claim.Machine).
			set(m, v1beta1.ReadyCondition)
	case instance != nil && instance.Status.State == v1beta1.InstanceStateCleaning:
		mirrorInstance(m, instance)
	default:
		showMachine(m, notYet(v1beta1.CleaningReason, "%s: being cleaned", claim.Hostname))
	}
}

// endStay is the one place that asks for a clean.
func (r *machineReconciler) endStay(ctx context.Context, s machineScope, host *v1beta1.MachineInventory) error {
	claim := host.Spec.Claim
	if !claim.Serving() {
		return nil
	}
	machine, err := find[clusterv1.Machine](ctx, r.live, s.Namespace, claim.Machine)
	if err != nil {
		return err
	}
	return r.update(ctx, host, func() {
		switch {
		// A clean would find no journal, and call the host clean.
		case machine == nil, drained(machine) && claim.Unadopted():
			claim.Stage, claim.HadJoined = v1beta1.ClaimOrphaned, claim.Stage == v1beta1.ClaimJoined
		case drained(machine):
			claim.Stage, claim.HadJoined, claim.CleaningSince = v1beta1.ClaimCleaning, claim.Stage == v1beta1.ClaimJoined, new(metav1.Now())
		}
	})
}

// drained reports whether Cluster API is past its hooks, drain and volumes, and waits for us.
func drained(machine *clusterv1.Machine) bool {
	return deleting(machine) && conditions.GetReason(machine, clusterv1.MachineDeletingCondition) ==
		clusterv1.MachineDeletingWaitingForInfrastructureDeletionReason
}
