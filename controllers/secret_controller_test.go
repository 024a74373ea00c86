package controllers

import (
	"testing"

	"github.com/stretchr/testify/assert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

func TestOnlyWhatBearsOnASecretWakesIt(t *testing.T) {
	wakes := func(change func(*v1beta1.MachineInventory)) bool {
		was := &v1beta1.MachineInventory{Spec: v1beta1.MachineInventorySpec{Claim: &v1beta1.Claim{Stage: v1beta1.ClaimJoining}}}
		is := was.DeepCopy()
		change(is)
		return needMoved(event.UpdateEvent{ObjectOld: was, ObjectNew: is})
	}
	assert.False(t, wakes(func(h *v1beta1.MachineInventory) {
		h.Spec.Claim.Stage, h.Status.State = v1beta1.ClaimJoined, v1beta1.HostAllocated
	}))
	assert.True(t, wakes(func(h *v1beta1.MachineInventory) { h.Spec.Claim = nil }))
	assert.True(t, wakes(func(h *v1beta1.MachineInventory) { h.Spec.Claim.Stage = v1beta1.ClaimAbandoned }))
	assert.True(t, wakes(func(h *v1beta1.MachineInventory) { h.Spec.Auth.Secret = "another" }))
	assert.True(t, wakes(func(h *v1beta1.MachineInventory) { h.Labels = map[string]string{clusterv1.WatchLabel: "another"} }))
}
