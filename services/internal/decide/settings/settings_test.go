package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"evenkeel.dev/evenkeel/pkg/events"
)

func viaTheLog(line string) (Settings, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	given := Declare(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return Settings{}, err
	}
	return Parse(*given)
}

func TestGivenFlagsWinOverTheProfile(t *testing.T) {
	got, err := viaTheLog("--scale-down-unneeded-time=7m --autoscaling-profile=optimize-utilization --dry-run " +
		"--startup-taint=a --ignore-taint=b " +
		"--max-total-unready-percentage=12.5 --gpu-total=t4:1:8 --gpu-total=l4:0:2 --drain-priority-config=1000:30,0:60")
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.DryRun, want.Replace.Enabled = true, true
	want.Replace.MinSaving, want.Replace.MaxNodes = 40, 10
	want.Down.UnneededTime, want.Down.AfterAdd, want.Down.Threshold, want.Down.GPUThreshold = 7*time.Minute, 3*time.Minute, 850, 850
	want.Down.EvictionCost = 80
	want.Nodes.StartupTaints, want.Nodes.MaxUnready = []string{"b", "a"}, 125
	want.Limits.GPUs = map[string]Range{"t4": {1, 8}, "l4": {0, 2}}
	want.Drain.Parallelism, want.Drain.Tiers = 3, []DrainTier{{0, 60}, {1000, 30}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABadValueSaysWhatIsWanted(t *testing.T) {
	for line, want := range map[string]string{
		"--scale-down-utilization-threshold=NaN": "from 0 to 1",
		"--scale-down-unneeded-time=-1s":         "a duration",
		"--cores-total=9:3":                      "min <= max",
		"--gpu-total=0:3":                        "type:min:max",
		"--expander=grpc":                        "no expander",
		"--expander=random,price":                "comes after random",
		"--expander=price,price":                 "named twice",
		"--max-drain-parallelism=0":              "at least 1",
		"--drain-priority-config=0:9 --max-graceful-termination-sec=5": "cannot both be given",
	} {
		if _, err := viaTheLog(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestAFlagOfALaterReleaseIsIgnored(t *testing.T) {
	got, err := Parse(events.Settings{Flags: map[string][]string{"not-invented-yet": {"1"}}})
	if diff := cmp.Diff(Default(), got); err != nil || diff != "" {
		t.Errorf("%v %s", err, diff)
	}
}
