// Package schemas describes evenkeel's events for readers in any language: a
// JSON Schema for each type's body, and an AsyncAPI document for the subjects.
// The files are generated from package events.
package schemas

//go:generate go run ./internal/generate ../pkg/events .
