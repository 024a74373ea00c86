package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// What an in-place upgrade writes on objects, and what steers it.
const (
	// AbortUpgradeAnnotation, on a KKCluster, stops the upgrade to the version that it holds.
	AbortUpgradeAnnotation = "keelson.infrastructure.cluster.x-k8s.io/abort-upgrade"

	// EndedUpgradesAnnotation, on a KKCluster, lists the versions whose request has
	// been answered, with commas between. Asking for one of them again does nothing.
	EndedUpgradesAnnotation = "keelson.infrastructure.cluster.x-k8s.io/ended-upgrades"

	// UpgradeTokenAnnotation, on a KKCluster, tells this upgrade from earlier ones to the same version.
	UpgradeTokenAnnotation = "keelson.infrastructure.cluster.x-k8s.io/upgrade-token"

	// PausedForUpgradeAnnotation, on a Cluster, says that its pause is Keelson's, and what it found.
	PausedForUpgradeAnnotation = "keelson.infrastructure.cluster.x-k8s.io/paused-for-upgrade"

	// UpgradingAnnotation, on a Node that is out of service, says whose its cordon is.
	UpgradingAnnotation = "keelson.infrastructure.cluster.x-k8s.io/upgrading"

	// UpgradeMark is the value of a paused or skip-remediation annotation that is Keelson's.
	UpgradeMark = "keelson-upgrade"

	// MinVersionLabel, on an object that sets Machines' version, is the version that
	// they were upgraded to in place. The object's own is kept from going below it.
	MinVersionLabel = "keelson.infrastructure.cluster.x-k8s.io/min-version"

	// UpgradedFromAnnotation goes with that label. It is the version before the first such upgrade.
	UpgradedFromAnnotation = "keelson.infrastructure.cluster.x-k8s.io/upgraded-from"

	// UpgradedToAnnotation, on a Machine of a control plane or a set, is the version that an
	// upgrade gave it. Admission refuses a lower one, which a controller with a lagging cache would write.
	UpgradedToAnnotation = "keelson.infrastructure.cluster.x-k8s.io/upgraded-to"
)

// UpgradeSettings say how an upgrade that is asked for by annotation goes.
type UpgradeSettings struct {
	// MaxUnavailable is how many workers of a MachineDeployment or MachinePool are upgraded at
	// once: a number, or a percentage that is rounded down. It is at least 1, the default.
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// UpgradeOutcome is how a request for an upgrade ended.
// +kubebuilder:validation:Enum=Finished;Aborted
type UpgradeOutcome string

// The outcomes of an upgrade. One that has failed has none yet.
const (
	UpgradeFinished UpgradeOutcome = "Finished"
	UpgradeAborted  UpgradeOutcome = "Aborted"
)

// UpgradeStatus is how a cluster's latest upgrade stands.
type UpgradeStatus struct {
	// Version is the target.
	Version string `json:"version"`

	// Outcome is set once the request has ended.
	// +optional
	Outcome UpgradeOutcome `json:"outcome,omitempty"`

	// Operation is the InPlaceUpgrade workflow.
	// +optional
	Operation *OperationStatus `json:"operation,omitempty"`

	// Staged is true once the new release is on every host.
	// +optional
	Staged bool `json:"staged,omitempty"`

	// Untouched is true if the upgrade has failed, and left every node as it found it.
	// +optional
	Untouched bool `json:"untouched,omitempty"`

	// Hosts names the MachineInventories whose turn it is.
	// +optional
	// +listType=set
	Hosts []string `json:"hosts,omitempty"`

	// FailedHost names the MachineInventory that the upgrade failed on, if it failed on one.
	// +optional
	FailedHost string `json:"failedHost,omitempty"`
}

// NodeUpgradeStage is where a node's upgrade stands.
// +kubebuilder:validation:Enum=Upgrading;RollingBack;RolledBack
type NodeUpgradeStage string

// The stages of a node's upgrade.
const (
	// NodeUpgrading means out of service, on the way to the new version.
	NodeUpgrading NodeUpgradeStage = "Upgrading"
	// NodeRollingBack means out of service, on the way back.
	NodeRollingBack NodeUpgradeStage = "RollingBack"
	// NodeRolledBack means serving again, with the kubelet and runtime that it had.
	NodeRolledBack NodeUpgradeStage = "RolledBack"
)

// NodeUpgrade records an upgrade that has disturbed a node and has not finished.
type NodeUpgrade struct {
	// Version is the target.
	Version string `json:"version"`

	// Stage is where the upgrade stands.
	Stage NodeUpgradeStage `json:"stage"`

	// Since is when the node was taken out of service or, after a failure, when that was.
	Since metav1.Time `json:"since"`

	// Releases are those that were staged when the node was taken out of service.
	// +optional
	Releases *ComponentVersions `json:"releases,omitempty"`

	// ControlPlaneUpgraded means that the node's API server is past its kubelet's version.
	// +optional
	ControlPlaneUpgraded bool `json:"controlPlaneUpgraded,omitempty"`
}

// OutOfService reports whether the node is neither upgraded nor back. u may be nil.
func (u *NodeUpgrade) OutOfService() bool { return u != nil && u.Stage != NodeRolledBack }

// Reasons of an upgrade.
const (
	// UpgradeRefusedReason means that the cluster cannot be taken to that version in place.
	UpgradeRefusedReason = "UpgradeRefused"
	// ClusterUnhealthyReason means that a Node, etcd or a control-plane component is not well.
	ClusterUnhealthyReason = "ClusterUnhealthy"
	// WaitingForTurnReason means that other nodes have to be upgraded first.
	WaitingForTurnReason = "WaitingForTurn"
	// WaitingForClusterAPIReason means that Cluster API has not seen a pause or a new version yet.
	WaitingForClusterAPIReason = "WaitingForClusterAPI"
	// DrainingReason means that pods are still on the node.
	DrainingReason = "Draining"
	// SnapshotFailedReason means that etcd could not be saved.
	SnapshotFailedReason = "SnapshotFailed"
	// UpgradeFailedReason means that kubeadm, the runtime or the kubelet failed.
	UpgradeFailedReason = "UpgradeFailed"
	// UpgradeInterruptedReason means that something of the cluster was deleted meanwhile.
	UpgradeInterruptedReason = "UpgradeInterrupted"
	// UpgradeAbortedReason means that an abort was asked for.
	UpgradeAbortedReason = "UpgradeAborted"
	// UpgradeNotAskedReason means that a Machine's version is ahead of its host's, and that nothing asks for the upgrade.
	UpgradeNotAskedReason = "UpgradeNotAsked"
	// AbortBlockedReason means that the Cluster cannot be given back yet.
	AbortBlockedReason = "AbortBlocked"
)
