package main

import (
	"strings"
	"testing"
)

func TestProportionalNamesTheFlagAtFault(t *testing.T) {
	t.Setenv("MY_POD_NAMESPACE", "")
	const whole = "--target=deployment/dns --configmap=c --namespace=n --logtostderr --log_dir=/logs --stderrthreshold=2 "
	for args, want := range map[string]string{
		"--configmap=c":                         "--target must name a workload",
		"--target=deployment/dns":               "--target needs --configmap",
		"--target=deployment/dns --configmap=c": "--target needs --namespace",
		whole + "--target=daemonset/dns":        `--target: "daemonset/dns" is not`,
		whole + "--target=deployment/":          `--target: "deployment/" is not`,
		whole + "--poll-period-seconds=0":       "--poll-period-seconds",
		whole + "--nodelabels=a=b=c":            "--nodelabels",
		whole + "--default-params=linear":       "--default-params: not valid JSON",
		whole + "--nats-url=nats://bus.invalid": "--target runs alone",
	} {
		root := newRoot()
		root.SetArgs(strings.Fields("proportional --kubeconfig=absent " + args))
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
