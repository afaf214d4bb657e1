//go:build linux || darwin

package embedded

import "syscall"

// maxStore keeps the log from filling its own disk, where it could not even be trimmed. NATS would go
// by the space that is free at its start, and so keep a tiny limit after a start on a disk that was nearly full.
func maxStore(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(min(disk.Blocks*uint64(disk.Bsize), 1<<60) / 4 * 3), err
}
