//go:build !linux && !darwin

package embedded

// maxStore leaves the limit to NATS.
func maxStore(string) (int64, error) { return 0, nil }
