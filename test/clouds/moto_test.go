package clouds_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"evenkeel.dev/evenkeel/pkg/bus"
	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/test/harness"
)

// moto is an emulator of AWS that others wrote, so it does not share our server's idea of the wire format.
type moto struct {
	*cloud
	address string
}

// call takes a query, or for SQS a target and JSON.
func (m moto) call(service, action, body string) string {
	m.T.Helper()
	request, err := http.NewRequest(http.MethodPost, m.address, strings.NewReader("Action="+action+"&"+body))
	if service == "sqs" {
		request, err = http.NewRequest(http.MethodPost, m.address, strings.NewReader(body))
	}
	m.Must(err)
	if request.Header.Set("Content-Type", "application/x-www-form-urlencoded"); service == "sqs" {
		request.Header.Set("Content-Type", "application/x-amz-json-1.0")
		request.Header.Set("X-Amz-Target", "AmazonSQS."+action)
	}
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=made-up/20260101/eu-west-1/"+service+"/aws4_request, Signature=0")
	response, err := http.DefaultClient.Do(request)
	m.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		m.T.Fatalf("%s: %s %v", action, text, err)
	}
	return string(text)
}

func values(text, element string) (all []string) {
	for _, match := range regexp.MustCompile("<"+element+">([^<]*)<").FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func (m moto) instances(group string) []string {
	return values(m.call("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupNames.member.1="+group), "InstanceId")
}

// startMoto has two empty groups. Moto has no price list, so that stays our own server's.
func startMoto(t *testing.T) moto {
	c := play(t, "aws")
	host, port, _ := strings.Cut(c.FreeAddress(), ":")
	c.Exec([]string{"AWS_EC2_METADATA_DISABLED=true"}, c.Program("moto_server"), "-H", host, "-p", port).WaitFor("Running on")
	m := moto{c, "http://" + host + ":" + port}
	c.env = append(c.env, "AWS_ENDPOINT_URL="+m.address, "AWS_ENDPOINT_URL_PRICING="+c.url)
	image := values(m.call("ec2", "DescribeImages", "Owner.1=amazon"), "imageId")[0]
	subnet := values(m.call("ec2", "DescribeSubnets", "Filter.1.Name=availability-zone&Filter.1.Value.1=eu-west-1a"), "subnetId")[0]
	m.call("ec2", "CreateLaunchTemplate",
		"LaunchTemplateName=web&LaunchTemplateData.InstanceType=m5.xlarge&LaunchTemplateData.ImageId="+image)
	m.call("autoscaling", "CreateLaunchConfiguration", "LaunchConfigurationName=arm&InstanceType=m6g.large&ImageId="+image)
	shared := "&MinSize=0&MaxSize=5&DesiredCapacity=0&VPCZoneIdentifier=" + subnet
	for i, key := range []string{"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/shop", "kubernetes.io/cluster/shop"} {
		shared += fmt.Sprintf("&Tags.member.%[1]d.Key=%[2]s&Tags.member.%[1]d.Value=owned&Tags.member.%[1]d.PropagateAtLaunch=true", i+1, key)
	}
	m.call("autoscaling", "CreateAutoScalingGroup",
		"AutoScalingGroupName=web&LaunchTemplate.LaunchTemplateName=web&LaunchTemplate.Version=1"+shared)
	m.call("autoscaling", "CreateAutoScalingGroup", "AutoScalingGroupName=arm&LaunchConfigurationName=arm"+shared)
	m.call("sqs", "CreateQueue", `{"QueueName":"notices"}`)
	return m
}

func (m moto) onQueue(action string, fields map[string]any) string {
	fields["QueueUrl"] = m.address + "/123456789012/notices"
	return m.call("sqs", action, m.json(fields))
}

func (m moto) noticeOf(instance string) (kind events.NoticeKind) {
	conn, err := bus.Connect(m.NATSURL())
	m.Must(err)
	defer conn.Close()
	stream, err := conn.Open(m.T.Context(), "default")
	m.Must(err)
	for message, err := range stream.Read(m.T.Context(), bus.Query{}) {
		m.Must(err)
		body, err := message.Body()
		m.Must(err)
		if changes, is := body.(*events.Changes); is {
			for _, machine := range changes.Machines {
				if strings.HasSuffix(machine.ID, instance) && machine.Notice != nil {
					kind = machine.Notice.Kind
				}
			}
		}
	}
	return kind
}

func TestTheWireFormatIsMotosToo(t *testing.T) {
	m := startMoto(t)
	m.runAsAutoscaler("--aws-interruption-queue=notices", "--scale-down-unneeded-time=3s",
		"--node-autoprovisioning-enabled")
	// Each pod names its architecture, or the scheduler may put one of web's beside the pod on the arm node.
	amd64, arm64 := harness.Selecting("kubernetes.io/arch", "amd64"), harness.Selecting("kubernetes.io/arch", "arm64")
	m.Create(harness.Pod("kept", "3", amd64), harness.Pod("going", "3", amd64), harness.Pod("arm", "1", arm64))
	m.Eventually("both groups grow", func() error {
		return harness.Equal([]int{len(m.instances("web")), len(m.instances("arm"))}, []int{2, 1})
	})
	web, arm := m.instances("web"), m.instances("arm")[0]
	m.WaitPlan("lacks only the reservations, which moto does not have", func(p harness.Plan) bool {
		return len(p.ScaleUp) > 0 && len(p.Problems) == 1 && strings.Contains(p.Problems[0].Message, "DescribeCapacityReservations")
	})
	for _, id := range append(web, arm) {
		node := harness.Node("node-"+id, "4", "14Gi", map[string]string{"kubernetes.io/arch": "amd64"})
		if node.Spec.ProviderID = "aws:///eu-west-1a/" + id; id == arm {
			node.Labels["kubernetes.io/arch"] = "arm64"
		}
		m.Create(node)
	}
	var drained string
	m.Eventually("the pods are bound", func() error {
		for _, pod := range m.Pods("") {
			if pod.Name == "going" {
				drained = strings.TrimPrefix(pod.Spec.NodeName, "node-")
			}
			if pod.Spec.NodeName == "" {
				return fmt.Errorf("%s is not", pod.Name)
			}
		}
		return nil
	})
	m.Must(m.Kube.CoreV1().Pods(harness.Namespace).Delete(t.Context(), "going", *metav1.NewDeleteOptions(0)))
	kept := slices.DeleteFunc(web, func(id string) bool { return id == drained })
	m.Eventually("the idle machine is ended", func() error { return harness.Equal(m.instances("web"), kept) })

	warning := `{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","time":%q,"detail":{"instance-id":%q}}`
	for _, body := range []string{
		"no event", fmt.Sprintf(warning, "2020-01-01T00:00:00Z", "i-gone"), fmt.Sprintf(warning, time.Now().UTC().Format(time.RFC3339), arm),
	} {
		m.onQueue("SendMessage", map[string]any{"MessageBody": body})
	}
	m.Eventually("the notice is in the log", func() error { return harness.Equal(m.noticeOf(arm), events.SpotInterruption) })
	m.Eventually("it alone stays in the queue, for a watcher that restarts", func() error {
		var queue struct{ Attributes map[string]string }
		m.Must(json.Unmarshal([]byte(m.onQueue("GetQueueAttributes", map[string]any{"AttributeNames": []string{"All"}})), &queue))
		return harness.Equal(queue.Attributes["ApproximateNumberOfMessages"]+queue.Attributes["ApproximateNumberOfMessagesNotVisible"], "01")
	})

	m.Create(harness.Pod("large", "12"))
	m.Eventually("a copy of web has a larger machine", func() error {
		copies := m.call("autoscaling", "DescribeAutoScalingGroups",
			"Filters.member.1.Name=tag-key&Filters.member.1.Values.member.1=evenkeel-created")
		if !slices.Contains(values(copies, "InstanceType"), "m5.4xlarge") {
			return fmt.Errorf("the copies are %s", copies)
		}
		return harness.Equal(len(values(copies, "InstanceId")), 1)
	})
}
