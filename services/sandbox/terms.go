package sandbox

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const prefix = "sandbox.evenkeel.dev/"

// terms are what the cloud does for one group, whatever the group declares.
type terms struct {
	Timing
	stock   int  // the most machines that run at once
	silent  bool // machines beyond the stock wait instead of failing
	reclaim bool // running machines beyond the stock are taken away

	capacity, reserved corev1.ResourceList
	labels             map[string]string
	taints, bootTaints []corev1.Taint
	attachLimits       map[string]string
}

func readTerms(group *object, defaults Timing) (terms, error) {
	t := terms{Timing: defaults, stock: math.MaxInt32}
	var errs []error
	for name, value := range group.Annotations {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			if err := t.set(short, value); err != nil {
				errs = append(errs, fmt.Errorf("annotation %s: %w", name, err))
			}
		}
	}
	return t, errors.Join(errs...)
}

func (t *terms) set(name, value string) (err error) {
	switch name {
	case "boot-time":
		t.Boot, err = time.ParseDuration(value)
	case "ready-time":
		t.Ready, err = time.ParseDuration(value)
	case "boot-taint-time":
		t.BootTaint, err = time.ParseDuration(value)
	case "delete-time":
		t.Delete, err = time.ParseDuration(value)
	case "stock":
		var stock uint64
		stock, err = strconv.ParseUint(value, 10, 31)
		t.stock = int(stock)
	case "shortage":
		if t.silent = value == "silent"; !t.silent && value != "loud" {
			err = fmt.Errorf("%q is neither loud nor silent", value)
		}
	case "reclaim":
		t.reclaim, err = strconv.ParseBool(value)
	case "capacity":
		t.capacity, err = parseResources(value)
	case "reserved":
		t.reserved, err = parseResources(value)
	case "labels":
		t.labels = parsePairs(value)
	case "taints":
		t.taints, err = parseTaints(value)
	case "boot-taints":
		t.bootTaints, err = parseTaints(value)
	case "attach-limits":
		t.attachLimits = parsePairs(value)
		_, err = parseResources(value)
	default:
		err = errors.New("the sandbox has no such setting")
	}
	return err
}

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}

// parsePairs reads "a=1,b=2".
func parsePairs(list string) map[string]string {
	pairs := map[string]string{}
	for _, item := range items(list) {
		name, value, _ := strings.Cut(item, "=")
		pairs[name] = value
	}
	return pairs
}

// parseResources reads "cpu=4,memory=16Gi".
func parseResources(list string) (corev1.ResourceList, error) {
	resources := corev1.ResourceList{}
	for name, value := range parsePairs(list) {
		amount, err := resource.ParseQuantity(value)
		if err != nil || amount.Sign() < 0 {
			return nil, fmt.Errorf("%s is %q, which is not an amount", name, value)
		}
		resources[corev1.ResourceName(name)] = amount
	}
	return resources, nil
}

// parseTaints reads "key=value:Effect,key:Effect". It returns the good ones even with an error.
func parseTaints(list string) (taints []corev1.Taint, err error) {
	for _, item := range items(list) {
		pair, effect, _ := strings.Cut(item, ":")
		name, value, _ := strings.Cut(pair, "=")
		switch effect := corev1.TaintEffect(effect); effect {
		case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
			taints = append(taints, corev1.Taint{Key: name, Value: value, Effect: effect})
		default:
			err = fmt.Errorf("%q is not key=value:Effect", item)
		}
	}
	return taints, err
}
