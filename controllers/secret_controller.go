package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
	"github.com/keelson-project/cluster-api-provider-keelson/internal/site"
)

// secretReconciler keeps a Secret for as long as a host in use logs in with it, or to its
// bastion, so that deleting a whole manifest at once can still clean the hosts. It also has
// "clusterctl move" carry the Secrets of hosts and pools. It sees metadata alone.
type secretReconciler struct{ base }

func (r *secretReconciler) setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("credentials").
		For(&corev1.Secret{}, builder.OnlyMetadata).
		Watches(&v1beta1.MachineInventory{}, enqueueSecrets(func(h *v1beta1.MachineInventory) []string { return h.Spec.Auth.SecretNames() }),
			builder.WithPredicates(predicate.Funcs{UpdateFunc: needMoved})).
		Watches(&v1beta1.MachineInventoryPool{}, enqueueSecrets(func(p *v1beta1.MachineInventoryPool) []string { return []string{p.Spec.Reprovision.ScriptSecret} })).
		Watches(&v1beta1.KKCluster{}, enqueueSecrets(site.Secrets), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(paced(r))
}

// needMoved passes the few changes of a host that bear on its Secrets. One Secret may serve thousands.
func needMoved(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*v1beta1.MachineInventory), e.ObjectNew.(*v1beta1.MachineInventory)
	return was.InUse() != is.InUse() || !slices.Equal(was.Spec.Auth.SecretNames(), is.Spec.Auth.SecretNames()) ||
		was.Labels[clusterv1.WatchLabel] != is.Labels[clusterv1.WatchLabel]
}

// enqueueSecrets wakes those that an object names.
func enqueueSecrets[T client.Object](names func(T) []string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) (requests []ctrl.Request) {
		for _, name := range names(o.(T)) {
			if name != "" {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: o.GetNamespace(), Name: name}})
			}
		}
		return requests
	})
}

func (r *secretReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	if err := r.cache.Get(ctx, req.NamespacedName, secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	hosts, err := r.sharedHosts(ctx, req.Namespace, bySecret, req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := r.markForMove(ctx, secret, hosts); err != nil {
		return result(0, err)
	}
	// Managers with different watch filters may share a Secret: each holds it for its own hosts, and waits for all.
	inUse := slices.DeleteFunc(hosts, func(h v1beta1.MachineInventory) bool { return !h.InUse() })
	switch {
	case len(inUse) == 0:
		err = r.letGo(ctx, secret, v1beta1.CredentialsFinalizer)
	case slices.ContainsFunc(inUse, func(h v1beta1.MachineInventory) bool { return r.mine(&h) }):
		err = r.hold(ctx, secret, v1beta1.CredentialsFinalizer)
	}
	return result(0, err)
}

// markForMove labels a Secret that a host, pool or cluster names. A move leaves behind what nothing owns.
func (r *secretReconciler) markForMove(ctx context.Context, secret *metav1.PartialObjectMetadata, hosts []v1beta1.MachineInventory) error {
	pools := &v1beta1.MachineInventoryPoolList{}
	if err := r.List(ctx, pools, client.InNamespace(secret.Namespace)); err != nil {
		return err
	}
	clusters := &v1beta1.KKClusterList{}
	if err := r.List(ctx, clusters, client.InNamespace(secret.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var users []client.Object
	for i := range clusters.Items {
		if slices.Contains(site.Secrets(&clusters.Items[i]), secret.Name) {
			users = append(users, &clusters.Items[i])
		}
	}
	for i := range hosts {
		users = append(users, &hosts[i])
	}
	for i := range pools.Items {
		if pools.Items[i].Spec.Reprovision.ScriptSecret == secret.Name {
			users = append(users, &pools.Items[i])
		}
	}
	return r.update(ctx, secret, func() {
		// The value tells our label from a user's own.
		const ours = "keelson"
		switch value, labelled := secret.Labels[clusterctlv1.ClusterctlMoveLabel]; {
		case len(users) == 0 && value == ours:
			delete(secret.Labels, clusterctlv1.ClusterctlMoveLabel)
		case !labelled && slices.ContainsFunc(users, r.mine):
			metav1.SetMetaDataLabel(&secret.ObjectMeta, clusterctlv1.ClusterctlMoveLabel, ours)
		}
	})
}
