// Package events holds the plain data that evenkeel's services exchange, and
// wraps it in CloudEvents.
//
// Later releases add fields, kinds and reason codes, and never remove or
// redefine one. Build values with field names, and ignore what you do not know.
//
// Names of namespaced objects are written "namespace/name"; owners and node
// groups are written "Kind/namespace/name".
package events
