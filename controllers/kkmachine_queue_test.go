package controllers

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson-project/cluster-api-provider-keelson/api/v1beta1"
)

func TestMachinesThatChooseAtOncePickDifferentHosts(t *testing.T) {
	var from supply
	for _, name := range []string{"a", "b"} {
		from.offers = append(from.offers, offer{name, &v1beta1.MachineInventory{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name), ResourceVersion: "1"}}, allWell})
	}
	var p picks
	next := func() *offer {
		chosen, _, err := p.pick(from)
		require.NoError(t, err)
		return chosen
	}
	a, b := next(), next()
	assert.Equal(t, []string{"a", "b"}, []string{a.hostname, b.hostname})
	_, _, err := p.pick(from)
	require.ErrorIs(t, err, errStale, "the supply is not exhausted while those claims may fail")

	p.end(a.host, true)
	p.end(b.host, false)
	assert.Equal(t, "b", next().hostname)
	a.host.ResourceVersion = "free again"
	assert.Equal(t, "a", next().hostname)
}

func TestAWorkerDoesNotGetTheControlPlanesHostByComingSecond(t *testing.T) {
	from := supply{controlPlaneFirst: true}
	for name, roles := range [][]v1beta1.Role{{v1beta1.Worker}, nil} {
		host := &v1beta1.MachineInventory{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(name)}, Spec: v1beta1.MachineInventorySpec{Roles: roles}}
		from.offers = append(from.offers, offer{host: host, verdict: allWell})
	}
	var p picks
	first, _, _ := p.pick(from)
	require.NotNil(t, first)
	second, _, _ := p.pick(from)
	assert.Nil(t, second)
}

func TestAReadingEndsWithTheNextWakeOrInAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		supply := types.NamespacedName{Namespace: "ns", Name: poolKey("p")}
		outlasts := func(event func(*readings)) bool {
			s := &readings{}
			s.round(supply).Store("a wish", true)
			event(s)
			_, found := s.round(supply).Load("a wish")
			return found
		}
		assert.True(t, outlasts(func(s *readings) { s.end(types.NamespacedName{Namespace: "ns", Name: poolKey("another")}) }))
		assert.False(t, outlasts(func(s *readings) { s.end(supply) }))
		assert.False(t, outlasts(func(s *readings) { s.end(types.NamespacedName{Namespace: "ns", Name: anySupply}) }))
		assert.False(t, outlasts(func(*readings) { time.Sleep(2 * readingLife) }))
	})
}
