package webhooks

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/cluster-api/util/topology"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

// Setup serves every webhook of deploy/webhook on the manager's webhook server.
func Setup(mgr ctrl.Manager) error {
	mgr.GetWebhookServer().Register("/mutate-min-version", &admission.Webhook{Handler: versionGuard{mgr.GetAPIReader()}})
	mgr.GetWebhookServer().Register("/validate-upgraded-machine", &admission.Webhook{Handler: admission.HandlerFunc(keepUpgraded)})
	return errors.Join(
		serve(mgr, &infrav1.KKCluster{}, clusterUpdate(mgr.GetAPIReader()), "spec", "controlPlaneEndpoint"),
		serve(mgr, &infrav1.KKClusterTemplate{}, clusterTemplateUpdate, "spec", "template", "spec", "controlPlaneEndpoint"),
		serve(mgr, &infrav1.KKMachine{}, pureUpdate[*infrav1.KKMachine]),
		serve(mgr, &infrav1.KKMachineTemplate{}, pureUpdate[*infrav1.KKMachineTemplate]),
		serve(mgr, &infrav1.KKInstance{}, instanceUpdate(mgr.GetAPIReader())),
		serve(mgr, &infrav1.MachineInventory{}, pureUpdate[*infrav1.MachineInventory]),
		serve(mgr, &infrav1.MachineInventoryPool{}, poolUpdate(mgr.GetAPIReader())),
		serve(mgr, &infrav1.KKMachinePool{}, machinePoolUpdate(mgr.GetAPIReader())),
		serve(mgr, &infrav1.KKMachinePoolTemplate{}, pureUpdate[*infrav1.KKMachinePoolTemplate]),
	)
}

// pureUpdate is the update rule of a kind that needs nothing but its two versions.
func pureUpdate[T object[T]](_ context.Context, old, obj T) (field.ErrorList, error) {
	return obj.ValidateUpdate(old), nil
}

// clusterUpdate reads claims from the API server, since a cache may lack the newest.
func clusterUpdate(uncached client.Reader) updateRule[*infrav1.KKCluster] {
	return func(ctx context.Context, old, obj *infrav1.KKCluster) (field.ErrorList, error) {
		errs := obj.ValidateUpdate(old)
		moves, upgrades := obj.MovesHosts(old), obj.AsksForNewUpgrade(old)
		if !moves && !upgrades {
			return errs, nil
		}
		var hosts infrav1.MachineInventoryList
		if err := uncached.List(ctx, &hosts, client.InNamespace(obj.Namespace)); err != nil {
			return nil, fmt.Errorf("finding the hosts in use: %w", err)
		}
		if moves {
			errs = append(errs, obj.ValidateHostsInUse(old, hosts.Items)...)
		}
		if upgrades {
			errs = append(errs, obj.ValidateUpgradeStep(hosts.Items)...)
		}
		return errs, nil
	}
}

func poolUpdate(uncached client.Reader) updateRule[*infrav1.MachineInventoryPool] {
	return func(ctx context.Context, old, obj *infrav1.MachineInventoryPool) (field.ErrorList, error) {
		errs := obj.ValidateUpdate(old)
		if !obj.MovesHosts(old) {
			return errs, nil
		}
		var hosts infrav1.MachineInventoryList
		if err := uncached.List(ctx, &hosts, client.InNamespace(obj.Namespace)); err != nil {
			return nil, fmt.Errorf("finding the hosts in use: %w", err)
		}
		return append(errs, obj.ValidateHostsInUse(old, hosts.Items)...), nil
	}
}

func machinePoolUpdate(uncached client.Reader) updateRule[*infrav1.KKMachinePool] {
	return func(ctx context.Context, old, obj *infrav1.KKMachinePool) (field.ErrorList, error) {
		errs := obj.ValidateUpdate(old)
		dropped := obj.DroppedProviderIDs(old)
		if dropped.Len() == 0 {
			return errs, nil
		}
		var machines infrav1.KKMachineList
		if err := uncached.List(ctx, &machines, client.InNamespace(obj.Namespace)); err != nil {
			return nil, fmt.Errorf("finding the pool's machines: %w", err)
		}
		return append(errs, obj.ValidateMachinesListed(dropped, machines.Items)...), nil
	}
}

// instanceUpdate admits the upgrade annotation only as a copy of the KKCluster's.
func instanceUpdate(uncached client.Reader) updateRule[*infrav1.KKInstance] {
	return func(ctx context.Context, old, obj *infrav1.KKInstance) (field.ErrorList, error) {
		errs := obj.ValidateUpdate(old)
		// Most updates leave the annotation alone, and cost no read.
		if len(obj.ValidateUpgradeMark(old, nil)) == 0 {
			return errs, nil
		}
		cluster, err := clusterOf(ctx, uncached, obj)
		if err != nil {
			return nil, fmt.Errorf("finding the instance's KKCluster: %w", err)
		}
		return append(errs, obj.ValidateUpgradeMark(old, cluster)...), nil
	}
}

// clusterOf returns the KKCluster that the instance's host is claimed for, or nil.
func clusterOf(ctx context.Context, c client.Reader, instance *infrav1.KKInstance) (*infrav1.KKCluster, error) {
	host, cluster := &infrav1.MachineInventory{}, &infrav1.KKCluster{}
	if err := c.Get(ctx, client.ObjectKeyFromObject(instance), host); err != nil || host.Spec.Claim == nil {
		return nil, client.IgnoreNotFound(err)
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.Spec.Claim.KKCluster}, cluster); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return cluster, nil
}

// clusterTemplateUpdate lets Cluster API try a change in a dry run, as it must to compare templates.
func clusterTemplateUpdate(ctx context.Context, old, obj *infrav1.KKClusterTemplate) (field.ErrorList, error) {
	req, err := admission.RequestFromContext(ctx)
	if err != nil {
		return nil, err
	}
	errs := obj.ValidateUpdate(old)
	if len(errs) > 0 && topology.IsDryRunRequest(req, obj) {
		return obj.Validate(), nil
	}
	return errs, nil
}
