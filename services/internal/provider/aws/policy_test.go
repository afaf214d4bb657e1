package aws

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// impliedBy has the rights that AWS checks on our behalf, by the action for which it does.
var impliedBy = map[string][]string{
	"autoscaling:LaunchInstances":        {"ec2:CreateFleet"},
	"autoscaling:CreateAutoScalingGroup": {"autoscaling:CreateOrUpdateTags", "ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"},
	"eks:CreateNodegroup":                {"eks:TagResource", "ec2:DescribeSubnets", "iam:GetRole", "iam:ListAttachedRolePolicies"},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThePoliciesAllowExactlyTheCallsThatAreMade(t *testing.T) {
	// Every call takes its own type of input.
	calls := regexp.MustCompile(`\b(autoscaling|ec2|eks|pricing|sqs)\.(\w+?)(?:Batch)?Input\{`)
	needed := map[string]string{}
	for _, source := range must(filepath.Glob("*.go")) {
		for _, call := range calls.FindAllStringSubmatch(string(must(os.ReadFile(source))), -1) {
			policy, action := "scale", call[1]+":"+call[2]
			if call[1] == "sqs" || regexp.MustCompile(`^(Describe|List|Get)`).MatchString(call[2]) {
				policy = "read"
			} else if strings.HasPrefix(call[2], "Create") || strings.HasPrefix(call[2], "Delete") {
				policy = "create"
			}
			for _, each := range append([]string{action}, impliedBy[action]...) {
				needed[each] = policy
			}
		}
	}
	allowed := map[string]string{}
	for _, policy := range slices.Compact(slices.Sorted(maps.Values(needed))) {
		var document struct{ Statement []struct{ Action []string } }
		must(0, json.Unmarshal(must(os.ReadFile("../../../../deploy/aws/"+policy+"-policy.json")), &document))
		for _, statement := range document.Statement {
			for _, action := range statement.Action {
				allowed[action] += policy
			}
		}
	}
	if diff := cmp.Diff(needed, allowed); diff != "" || len(needed) == 0 {
		t.Errorf("needed, and allowed:\n%s", diff)
	}
}
