package clusterapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// scalingStatus has the places where either API version says why a group or a set cannot scale.
type scalingStatus struct {
	report
	V1Beta2 report `json:"v1beta2"`
}

// blockage returns Cluster API's words for what keeps it from making Machines, now or if it were asked to.
func (s scalingStatus) blockage() string {
	for _, c := range slices.Concat(s.V1Beta2.Conditions, s.Conditions) {
		if _, why, blocked := strings.Cut(c.Message, "blocked because"); c.Type == "ScalingUp" && blocked {
			return strings.ReplaceAll(strings.TrimLeft(why, ":\n* "), "\n* ", "; ")
		}
		if c.Type == "MachinesCreated" && c.Status == "False" && c.Reason == "PreflightCheckFailed" {
			return c.Message
		}
	}
	return ""
}

// heldBack says why the current set makes none of the Machines that it lacks, as while the control plane upgrades.
func (f family) heldBack() string {
	// Cluster API 1.14 blanks the revision of a paused group whose template has changed, and then fails on each new node.
	if revision, annotated := f.group.Annotations[revisionKey]; f.group.Spec.Paused && annotated && revision == "" {
		return "spec.paused has left it without a revision, so Cluster API would never lift the start-up taint of a new node"
	}
	set := f.currentSet()
	if set.blockage == "" || set.Status.Replicas >= set.replicas() {
		return ""
	}
	return fmt.Sprintf("%s %s is blocked because %s", set.Kind, set.Name, set.blockage)
}

// templates are the objects that a new Machine is made from.
func (f family) templates() []key {
	source := f.effective().hardwareSource()
	return slices.DeleteFunc([]key{source.infrastructure, source.bootstrap}, func(k key) bool { return k.name == "" })
}

// missingTemplate says why the group cannot be resized, if a template is missing.
// Where exists has no answer it goes by the group's condition, which lags until the next reconciliation.
func (f family) missingTemplate(exists map[key]bool) string {
	for _, template := range f.templates() {
		there, known := exists[template]
		reported := strings.Contains(f.group.blockage, template.kind) && strings.Contains(f.group.blockage, "not exist")
		if known && !there || !known && reported && !f.heldAtOldTemplate() {
			return fmt.Sprintf("its %s %s does not exist, so Cluster API would neither make nor delete a Machine", template.kind, template.name)
		}
	}
	return ""
}

// lookUpTemplates says which of a group's templates exist. It leaves out those that we may not see.
func (p *Provider) lookUpTemplates(ctx context.Context, f family) (map[key]bool, error) {
	exists := map[key]bool{}
	for _, template := range f.templates() {
		if template.apiGroup == "" {
			continue
		}
		kinds, err := p.served(ctx, template.apiGroup, "")
		if err != nil {
			return nil, err
		}
		resource, installed := kinds[template.kind]
		if !installed {
			continue
		}
		// The role has list, and need not have get.
		named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", template.name).String()}
		list, err := p.removing.Resource(resource).Namespace(template.namespace).List(ctx, named)
		if apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("look for %s: %w", template.id(), err)
		}
		exists[template] = len(list.Items) > 0
	}
	return exists, nil
}
