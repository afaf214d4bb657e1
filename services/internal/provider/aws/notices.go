package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/provider/managed"
)

const (
	// longPoll and redelivery are in seconds. A restarted watcher has every notice again after the second.
	longPoll, redelivery = 20, 15
	spotWarning          = 2 * time.Minute
)

// queue is where EventBridge puts notices. One stays there for as long as its machine does, so that no restart loses it.
type queue struct {
	client *sqs.Client
	// name may be a URL.
	name   string
	timing managed.Timing
}

// Notices implements managed.Notifier.
func (a *account) Notices(ctx context.Context, exists func(machine string) bool) (map[string]events.Notice, error) {
	if a.queue == nil {
		<-ctx.Done()
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*longPoll*time.Second)
	defer cancel()
	notices, err := a.queue.receive(ctx, exists)
	if err != nil {
		err = fmt.Errorf("read the notices in %s: %w", a.queue.name, err)
	}
	return notices, err
}

func (q *queue) receive(ctx context.Context, exists func(string) bool) (map[string]events.Notice, error) {
	if !strings.Contains(q.name, "://") {
		found, err := q.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.name})
		if err != nil {
			return nil, err
		}
		q.name = value(found.QueueUrl)
	}
	received, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &q.name, MaxNumberOfMessages: 10, WaitTimeSeconds: longPoll, VisibilityTimeout: redelivery,
	})
	if err != nil {
		return nil, err
	}
	notices := map[string]events.Notice{}
	var spent []sqstypes.DeleteMessageBatchRequestEntry
	for i, message := range received.Messages {
		var e event
		_ = json.Unmarshal([]byte(value(message.Body)), &e) // what is no event is no notice either
		notice, instances := e.notice()
		// A young machine may not be listed yet.
		keep := len(instances) > 0 && time.Since(e.Time) < 2*q.timing.Lag
		for _, id := range instances {
			if exists(id) && !managed.Lapsed(notice) {
				notices[id], keep = managed.Graver(notices[id], notice), true
			}
		}
		if !keep {
			spent = append(spent, sqstypes.DeleteMessageBatchRequestEntry{Id: new(fmt.Sprint(i)), ReceiptHandle: message.ReceiptHandle})
		}
	}
	if len(spent) > 0 {
		// One that fails alone comes back, and is deleted then.
		_, err = q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &q.name, Entries: spent})
	}
	return notices, err
}

// event is what EventBridge sends.
type event struct {
	Source string
	Type   string `json:"detail-type"`
	Time   time.Time
	Detail struct {
		Instance string `json:"instance-id"`
		// The rest is of AWS Health.
		Service, EventTypeCode, EventTypeCategory, StatusCode, StartTime string
		AffectedEntities                                                 []struct{ EntityValue, Status string }
	}
}

// notice returns no instances for an event that announces nothing.
func (e event) notice() (notice events.Notice, instances []string) {
	d := e.Detail
	switch e.Source + " " + e.Type {
	case "aws.ec2 EC2 Spot Instance Interruption Warning":
		return events.Notice{Kind: events.SpotInterruption, Deadline: events.At(e.Time.Add(spotWarning)), Message: e.Type}, []string{d.Instance}
	case "aws.ec2 EC2 Instance Rebalance Recommendation":
		return events.Notice{Kind: events.Rebalance, Message: e.Type}, []string{d.Instance}
	case "aws.health AWS Health Event":
		if d.Service != "EC2" || d.EventTypeCategory != "scheduledChange" || d.StatusCode == "closed" {
			return notice, nil
		}
		notice = events.Notice{Kind: events.Maintenance, Message: fmt.Sprintf("%.200s", cmp.Or(d.EventTypeCode, e.Type))}
		// A day of the month comes with one digit or two.
		if start, err := time.Parse(strings.Replace(http.TimeFormat, "02", "2", 1), d.StartTime); err == nil {
			notice.Deadline = events.At(start)
		}
		for _, entity := range d.AffectedEntities {
			if entity.Status != "RESOLVED" {
				instances = append(instances, entity.EntityValue)
			}
		}
	}
	return notice, instances
}
