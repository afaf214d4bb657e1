package aws

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestAnEventIsANoticeOrNothing(t *testing.T) {
	const ec2 = `{"source":"aws.ec2","time":"2026-03-01T10:00:00Z","detail":{"instance-id":"i-1"},"detail-type":%q}`
	const health = `{"source":"aws.health","detail-type":"AWS Health Event","detail":{"service":%q,"eventTypeCategory":%q,"statusCode":%q,` +
		`"startTime":"Mon, 2 Mar 2026 10:00:00 GMT","affectedEntities":[{"entityValue":"i-1"},{"entityValue":"i-2","status":"RESOLVED"}]}}`
	var pattern struct {
		Sources []string `json:"source"`
		Types   []string `json:"detail-type"`
	}
	must(0, json.Unmarshal(must(os.ReadFile("../../../../deploy/aws/notices-pattern.json")), &pattern))
	for text, want := range map[string]string{
		fmt.Sprintf(ec2, "EC2 Spot Instance Interruption Warning"): "spot-interruption 2026-03-01 10:02 [i-1]",
		fmt.Sprintf(ec2, "EC2 Instance Rebalance Recommendation"):  "rebalance 0001-01-01 00:00 [i-1]",
		fmt.Sprintf(health, "EC2", "scheduledChange", "upcoming"):  "maintenance 2026-03-02 10:00 [i-1]",
		fmt.Sprintf(ec2, "EC2 Instance State-change Notification"): "",
		fmt.Sprintf(health, "EC2", "scheduledChange", "closed"):    "",
		fmt.Sprintf(health, "EC2", "issue", "open"):                "",
		fmt.Sprintf(health, "RDS", "scheduledChange", "upcoming"):  "",
	} {
		var e event
		var got string
		must(0, json.Unmarshal([]byte(text), &e))
		if notice, instances := e.notice(); len(instances) > 0 {
			got = fmt.Sprint(notice.Kind, " ", notice.Deadline.Std().UTC().Format("2006-01-02 15:04 "), instances)
		}
		routed := slices.Contains(pattern.Sources, e.Source) && slices.Contains(pattern.Types, e.Type)
		if got != want || want != "" && !routed {
			t.Errorf("%s: got %q, want %q; routed: %t", text, got, want, routed)
		}
	}
}
