package sandbox

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// versionLabel marks a CRD as the sandbox's own, and holds the version that it serves.
const versionLabel = prefix + "version"

var (
	crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	crdKinds    = []string{kindDeployment, kindSet, kindPool, kindMachine, kindCluster, kindTemplate, kindKubeadm}
)

// installCRDs writes nothing unless every Cluster API CRD is absent or ours.
func (s *sandbox) installCRDs(ctx context.Context) error {
	installed := map[string]*unstructured.Unstructured{}
	for _, kind := range crdKinds {
		crd, err := s.readCRD(ctx, kind)
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return fmt.Errorf("look for Cluster API: %w", err)
		case crd.GetLabels()[versionLabel] == "":
			return fmt.Errorf("this cluster has a real Cluster API, so the sandbox will not play in it: the CRD %s lacks the label %s",
				crd.GetName(), versionLabel)
		default:
			installed[kind] = crd
		}
	}
	for _, kind := range crdKinds {
		if err := s.writeCRD(ctx, kind, installed[kind]); err != nil {
			return fmt.Errorf("install the CRD of %s: %w", kind, err)
		}
	}
	for _, kind := range crdKinds {
		var last error
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, last = s.api.in(kind, "").List(ctx, metav1.ListOptions{Limit: 1})
			return last == nil, nil
		})
		if err != nil {
			return fmt.Errorf("list %s: %w", kind, last)
		}
	}
	return nil
}

// readCRD waits for an API server that is still starting.
func (s *sandbox) readCRD(ctx context.Context, kind string) (crd *unstructured.Unstructured, err error) {
	patience := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.5, Steps: 13}
	_ = wait.ExponentialBackoffWithContext(ctx, patience, func(ctx context.Context) (bool, error) {
		crd, err = s.api.client.Resource(crdResource).Get(ctx, s.api.resource(kind).GroupResource().String(), metav1.GetOptions{})
		if unlessGone(err) != nil {
			s.Logger.Warn("cannot read CRDs yet", "error", err)
		}
		return unlessGone(err) == nil, nil
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return crd, err
}

func (s *sandbox) writeCRD(ctx context.Context, kind string, installed *unstructured.Unstructured) error {
	crds, wanted := s.api.client.Resource(crdResource), s.api.crd(kind)
	if installed == nil {
		_, err := crds.Create(ctx, wanted, metav1.CreateOptions{})
		return unlessThere(err)
	}
	if installed.GetLabels()[versionLabel] == s.Version {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := crds.Get(ctx, wanted.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		wanted.SetResourceVersion(live.GetResourceVersion())
		_, err = crds.Update(ctx, wanted, metav1.UpdateOptions{})
		return err
	})
}

// crd accepts any fields. It lists both versions, since a version that was once
// stored cannot be dropped, and serves one.
func (c clusterAPI) crd(kind string) *unstructured.Unstructured {
	column := func(name, format, path string) any { return fields{"name": name, "type": format, "jsonPath": path} }
	subresources := fields{"status": fields{}}
	var columns []any
	switch kind {
	case kindDeployment, kindSet, kindPool:
		subresources["scale"] = fields{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
		columns = []any{column("Desired", "integer", ".spec.replicas"), column("Ready", "integer", ".status.readyReplicas")}
	case kindMachine:
		columns = []any{column("Phase", "string", ".status.phase"), column("Node", "string", ".status.nodeRef.name")}
	}
	var versions []any
	for _, version := range []string{v1beta1, v1beta2} {
		versions = append(versions, fields{
			"name": version, "served": version == c.version, "storage": version == c.version, "subresources": subresources,
			"additionalPrinterColumns": append(columns[:len(columns):len(columns)], column("Age", "date", ".metadata.creationTimestamp")),
			"schema":                   fields{"openAPIV3Schema": fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		})
	}
	resource := c.resource(kind)
	return &unstructured.Unstructured{Object: fields{
		"apiVersion": crdResource.GroupVersion().String(),
		"kind":       "CustomResourceDefinition",
		"metadata":   fields{"name": resource.GroupResource().String(), "labels": fields{versionLabel: c.version}},
		"spec": fields{
			"group": resource.Group, "scope": "Namespaced", "versions": versions,
			"names": fields{"kind": kind, "plural": resource.Resource},
		},
	}}
}
