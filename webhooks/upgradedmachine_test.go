//go:build integration

package webhooks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

func TestLaggingControllerUndoesNoUpgrade(t *testing.T) {
	r := newRepository(t, "Machine")
	require.NoError(t, r.serverSideApply(r.at("v1.34.3")))
	require.NoError(t, r.serverSideApply(r.at("v1.34.1")))
	require.NoError(t, r.patch(r.live(), `{"metadata": {"annotations": {"a": "b"}}}`))
	require.NoError(t, r.serverSideApply(r.at("v1.33.4")), "a Machine that was not upgraded is not Keelson's to guard")

	const record = `{"metadata": {"annotations": {%q: %s}}, "spec": {"version": %q}}`
	require.NoError(t, r.patch(r.live(), fmt.Sprintf(record, infrav1.UpgradedToAnnotation, `"v1.34.3"`, "v1.34.3")))
	for _, stale := range []string{"v1.33.4", "v1.32.1"} {
		assert.ErrorContains(t, r.serverSideApply(r.at(stale)), "remove the annotation "+infrav1.UpgradedToAnnotation)
	}
	assert.Equal(t, "v1.34.3", r.liveVersion())

	// The hooks take it further, and back if that fails.
	for _, version := range []string{"v1.34.3", "v1.35.0", "v1.34.3"} {
		require.NoError(t, r.serverSideApply(r.at(version)))
	}
	require.NoError(t, r.patch(r.live(), fmt.Sprintf(record, infrav1.UpgradedToAnnotation, "null", "v1.33.4")))
}

func TestUpgradedMachineIsJudgedOnlyWhenItsVersionChanges(t *testing.T) {
	r := newRepository(t, "Machine")
	machine := r.at("v1.33.4")
	// The webhook would refuse this one, if it were called.
	machine.SetAnnotations(map[string]string{infrav1.UpgradedToAnnotation: "v1.34.3"})
	require.NoError(t, r.serverSideApply(machine))
	require.NoError(t, r.patch(r.live(), `{"metadata": {"labels": {"a": "b"}}}`))
	require.Error(t, r.patch(r.live(), `{"spec": {"version": "v1.33.5"}}`))
}
