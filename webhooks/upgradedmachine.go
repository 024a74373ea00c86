package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

// keepUpgraded refuses to give a Machine back the version that it was upgraded from. A control plane and a
// MachineSet write each Machine as their cache has it, with no lock, before they decide on a rollout.
// So the refusal also ends a reconcile that would go on to replace the Machine.
func keepUpgraded(_ context.Context, req admission.Request) admission.Response {
	var machine clusterv1.Machine
	if err := json.Unmarshal(req.Object.Raw, &machine); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if to := machine.Annotations[infrav1.UpgradedToAnnotation]; infrav1.CompareVersions(machine.Spec.Version, to) < 0 {
		return admission.Denied(fmt.Sprintf("Machine %s was upgraded in place to %s. A controller that has not seen that yet tries again by itself; "+
			"to set %q on purpose, remove the annotation %s as well", machine.Name, to, machine.Spec.Version, infrav1.UpgradedToAnnotation))
	}
	return admission.Allowed("")
}
