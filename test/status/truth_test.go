package status_test

import (
	"fmt"
	"testing"
	"time"

	"evenkeel.dev/evenkeel/pkg/events"
)

const web = "ReplicaSet/shop/web-6d9f7"

var forWeb = []events.Demand{{Owner: web, Count: 2}}

// stockOut orders 20 spot machines in vain, and then 2 others.
func (s *site) stockOut() {
	s.plan(events.Plan{Time: ago(time.Minute), ScaleUp: []events.ScaleUp{{Order: "lost", NodeGroup: spot, To: 20, For: forWeb}}})
	fallback := events.Plan{
		Time:     ago(50 * time.Second),
		Backoffs: []events.Backoff{{NodeGroup: spot, Until: ago(-5 * time.Hour), Message: "InsufficientInstanceCapacity"}},
		ScaleUp:  []events.ScaleUp{{Order: "fallback", NodeGroup: onDemand, To: 2, For: forWeb}},
	}
	for i := range 20 {
		fallback.Cancel = append(fallback.Cancel, events.Cancel{Order: fmt.Sprint("cancel-", i), NodeGroup: spot})
	}
	s.plan(fallback)
	s.applied("lost", "fallback")
}

func tellAStockOut(t *testing.T, browser chromium) {
	s := newSite(t)
	s.addNodes("n1", "n2")
	s.snapshot()
	s.stockOut()
	for i := range 40 {
		node := fmt.Sprint("old-", i)
		s.plan(events.Plan{Time: ago(0), ScaleDown: []events.ScaleDown{{Order: node, NodeGroup: onDemand, Node: node}}})
	}
	b := s.open(browser)
	b.shows("#timeline", "30 of 42 in the last six hours")
	b.lacks("#timeline", "Grow spot")
	b.follow(`#timeline a[href$="page=2"]`)
	b.shows("[id='order:fallback'] .good", "ready")
	b.shows("[id='order:lost'] .bad", "failed")

	b.submit("filter", "failed")
	b.click("[id='order:lost'] summary")
	b.shows("#timeline", "Grow spot from 0 to 20", "InsufficientInstanceCapacity", "deleted 20 machines", "back-off: in 5h",
		"fell back to on-demand")
	b.lacks("#timeline", "Grow on-demand")

	b.follow("#timeline .notice a")
	b.shows("#answer", "Group "+onDemand)
	b.shows("#timeline", "30 of 41")
	b.click("[id='order:old-39'] summary")
	b.follow("[id='order:old-39'] a[href*='kind=node']")
	b.shows("main", "Node old-39 has gone", "Remove old-39")
}

func openWithoutPlanner(t *testing.T, browser chromium) tab {
	s := newSite(t)
	s.addPod("shop/web-6d9f7-a", web, "")
	s.snapshot()
	g := s.objects.NodeGroups[0]
	s.writeAt(ago(0), "grouper", &events.Grouping{
		Templates: []events.Template{{NodeGroup: g.ID, Capacity: g.Capacity, Allocatable: g.Capacity}},
	})
	s.plan(events.Plan{Time: ago(time.Hour), Awaiting: forWeb})
	return s.open(browser)
}

func nameSilentServices(t *testing.T, browser chromium) {
	s := newSite(t)
	s.addPod("shop/web-6d9f7-a", web, "")
	s.snapshot()
	s.plan(events.Plan{Time: ago(time.Minute), Awaiting: forWeb, ScaleUp: []events.ScaleUp{{Order: "1", NodeGroup: spot, To: 1}}})
	b := s.open(browser)
	b.shows("#notices", "The actuator has gone silent")
	b.shows("#pending", "waits for the actuator")
	b.lacks("main", "coming")
	b.follow("#pending a")
	b.shows("main", "The actuator has gone silent", "Pod shop/web-6d9f7-a")

	b.follow("#back")
	s.applied("1")
	b.shows("#pending", "nodes coming")
	b.lacks("#notices", "silent")
	s.writeAt(ago(time.Minute), "watcher", &events.Heartbeat{})
	b.shows("#notices", "The watcher has gone silent")
	b.follow("#pending a")
	b.shows("main", "The watcher has gone silent", "Pod shop/web-6d9f7-a")
}

func countOnlyWhatRan(t *testing.T, browser chromium) {
	s := newSite(t)
	s.addNodes("broken").Ready = false
	s.addNodes("trainer").Allocatable = events.Resources{"cpu": 8000, "memory": 32 << 30, "nvidia.com/gpu": 1}
	s.objects.Pods = []events.Pod{{Name: "shop/train", Shape: "gpu", Node: "trainer"}}
	s.snapshot()
	s.stockOut()
	b := s.open(browser)
	b.shows("#nodes", "2 1 ready", "unready broken")
	b.holds("the peak is of nodes that ran", `document.querySelector("#nodes .axis").innerText.endsWith("peak 2")`)
	b.shows("#price", "0.500 an hour", "spent about", "peak 0.500")
	b.holds("the GPU node is full", `document.querySelector(".histogram").ariaLabel.endsWith("1 from 0%; 1 from 90%;")`)
}

// busyDay has something for every part of the overview.
func (s *site) busyDay() {
	s.addNodes("busy", "held", "idle-1", "idle-2", "idle-3", "idle-4", "idle-5", "noticed", "old")
	s.addPod("shop/web-6d9f7-x2k4p", web, "busy")
	s.addPod("shop/lone", "", "")
	s.objects.CapacityBuffers = []events.CapacityBuffer{{Name: "shop/headroom"}}
	s.objects.ProvisioningRequests = []events.ProvisioningRequest{{Name: "shop/training"}}
	s.objects.CapacityQuotas = []events.CapacityQuota{{Name: "team", Limits: map[string]int64{"nodes": 9}}}
	s.snapshot()
	owners := []events.Demand{{Owner: web}, {Owner: "Pod/shop/lone"}, {Owner: "CapacityBuffer/shop/headroom"}}
	s.plan(events.Plan{
		Time:     ago(0),
		ScaleUp:  []events.ScaleUp{{Order: "1", NodeGroup: onDemand, From: 8, To: 9, For: owners}},
		Unneeded: []string{"idle-1", "idle-2", "idle-3", "idle-4", "idle-5", "old"},
		Staying: []events.Staying{
			{Node: "held", Blockers: because("LocalStorage", "a pod keeps data on the node")},
			{Node: "idle-1", Blockers: because("NotUnneededLongEnough", "it goes once it has been unneeded for 10m")},
			{Node: "busy", Blockers: because("OverThreshold", "88% of its cpu is requested")},
		},
		StayingCount: 3,
		Disruptions: []events.Disruption{
			{ID: "d1", Nodes: []string{"old"}, Stage: "replacing", Reason: because("Expired", "it is old")[0], Began: ago(0)},
			{
				ID: "d2", Nodes: []string{"noticed"}, Stage: "evicting", Reason: because("Maintenance", "it will be rebooted")[0],
				Began: ago(0), Deadline: ago(-5 * time.Hour),
			},
		},
		Buffers:  []events.RoomStatus{{Name: "shop/headroom", State: events.RoomReady, Message: "ready nodes have room for its 2 chunks"}},
		Requests: []events.RoomStatus{{Name: "shop/training", State: events.RoomMissing, Message: "no room can be made"}},
		Quotas:   []events.QuotaStatus{{Name: "team", Used: map[string]int64{"nodes": 9}}},
	})
	s.applied("1")
}

func showSavingsDisruptionsAndRoom(t *testing.T, browser chromium) {
	s := newSite(t)
	s.busyDay()
	b := s.open(browser)
	b.shows("#savings", "5 unneeded nodes 1.25 an hour, 912 a month", "1 underused, but kept up to 0.250 an hour")
	b.shows("#ahead", "request shop/training: no room can be made lacks room buffer shop/headroom", "has room",
		"quota team: 9 of 9 nodes used up")
	b.click("[id='disruption:d2'] summary")
	b.shows("#disruptions", "old Expired waits for a new node", "noticed Maintenance draining", "The machine stops in 5h")
}
