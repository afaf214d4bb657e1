// Package kube turns Kubernetes objects into the data of events, alike for a
// live cluster and for files.
package kube
