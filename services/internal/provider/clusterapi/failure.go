package clusterapi

import (
	"cmp"
	"regexp"
	"slices"

	"evenkeel.dev/evenkeel/services/internal/provider"
)

var (
	// passingWords mark errors that the provider's next attempt may not meet.
	passingWords = regexp.MustCompile(`(?i)throttl|RequestLimitExceeded|rate.?limit|too.?many.?requests|timed? ?out|deadline exceeded|` +
		`connection (refused|reset)|Internal(Server)?Error|ServiceUnavailable|INTERNAL_ERROR|backendError|RetryableError|OperationPreempted|` +
		`the object has been modified`)
	terminalReason = regexp.MustCompile(`^Invalid|(Failed|Failure|Error|Terminated)$`)
)

// health is what a Machine's status comes down to.
type health struct {
	failure    string
	outOfStock bool
	outdated   bool
	// checked says that a MachineHealthCheck covers it.
	checked bool
}

// machineStatus has the places where either API version reports trouble.
type machineStatus struct {
	report
	Phase      string `json:"phase"`
	V1Beta2    report `json:"v1beta2"`
	Deprecated struct {
		V1Beta1 report `json:"v1beta1"`
	} `json:"deprecated"`
}

type report struct {
	FailureReason  string      `json:"failureReason"`
	FailureMessage string      `json:"failureMessage"`
	Conditions     []condition `json:"conditions"`
}

func (r report) failure() string { return sentence(r.FailureReason, r.FailureMessage) }

type condition struct {
	Type     string `json:"type"`
	Status   string `json:"status"`
	Severity string `json:"severity"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
}

func (s machineStatus) health(hasNode bool) health {
	conditions := slices.Concat(s.Conditions, s.V1Beta2.Conditions, s.Deprecated.V1Beta1.Conditions)
	h := health{outdated: slices.ContainsFunc(conditions, condition.oldTemplate)}
	h.checked = slices.ContainsFunc(conditions, func(c condition) bool { return c.Type == "HealthCheckSucceeded" })
	if hasNode {
		return h // it came up; from here on its node tells how it is
	}
	// A Machine can carry a condition twice, and only the v1beta1 copy is graded.
	for i, c := range conditions {
		if at := slices.IndexFunc(conditions, func(o condition) bool { return o.Reason == c.Reason && o.Severity != "" }); at >= 0 {
			conditions[i].Severity = cmp.Or(c.Severity, conditions[at].Severity)
		}
	}
	h.failure = cmp.Or(s.failure(), s.Deprecated.V1Beta1.failure())
	if i := slices.IndexFunc(conditions, condition.terminal); i >= 0 && h.failure == "" {
		h.failure = cmp.Or(sentence(conditions[i].Reason, conditions[i].Message), conditions[i].Type+" is False")
	}
	if s.Phase == "Failed" && h.failure == "" {
		h.failure = "the Machine's phase is Failed"
	}
	h.outOfStock = provider.IsShortage(h.failure)
	return h
}

// oldTemplate leaves out the reason Updating, which Cluster API also gives for good if the kubelet's version has a suffix.
func (c condition) oldTemplate() bool {
	return c.Type == "UpToDate" && c.Status == "False" && c.Reason != "Updating"
}

func (c condition) terminal() bool {
	if c.Status != "False" || !slices.Contains([]string{"InfrastructureReady", "BootstrapReady", "BootstrapConfigReady"}, c.Type) {
		return false
	}
	text := sentence(c.Reason, c.Message)
	if provider.IsShortage(text) {
		return true
	}
	if passingWords.MatchString(text) {
		return false
	}
	// v1beta1 grades its conditions, and below Error the provider expects to get over them.
	return provider.IsLimit(text) && c.Severity != "Info" || c.Severity == "Error" || c.Severity == "" && terminalReason.MatchString(c.Reason)
}

func sentence(reason, message string) string {
	if reason == "" || message == "" {
		return reason + message
	}
	return reason + ": " + message
}
