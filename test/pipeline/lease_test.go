package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestAnActuatorThatWasCutOffDoesNotWaitForItsOwnLease(t *testing.T) {
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool"})
	run := c.Run("--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=1s", "--leader-elect-retry-period=200ms")
	c.Create(harness.Deployment("web", 1, "3"))
	c.WaitRunning("web", 1)
	// It can neither renew the Lease nor release it.
	const policy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: cut-off}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}]
  validations: [{expression: "object.metadata.name != 'cluster-autoscaler'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: cut-off}
spec: {policyName: cut-off, validationActions: [%s]}`
	c.Apply(fmt.Sprintf(policy, "Deny"))
	c.Eventually("it has lost the Lease, and asks for it again", func() error {
		return harness.Equal(strings.Count(run.Output(), "Attempting to acquire") > 1, true)
	})
	c.Apply(fmt.Sprintf(policy, "Audit"))
	c.Scale("web", 2)
	c.WaitRunning("web", 2)
}
