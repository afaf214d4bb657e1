package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// neededRoom is enough for the largest event.
const neededRoom = 1 << 20

// checkRoom writes, since a quota or a failing disk does not show in the free space.
func checkRoom(dir string) error {
	file, err := os.Create(filepath.Join(dir, "room"))
	if err == nil {
		_, err = file.Write(make([]byte, neededRoom))
		err = errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		return fmt.Errorf("the store cannot be written: %w", err)
	}
	return nil
}

// maxStore keeps the log from filling its own disk, where it could not even be trimmed. NATS would go
// by the space that is free at its start, and so keep a tiny limit after a start on a disk that was nearly full.
func maxStore(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(min(disk.Blocks*uint64(disk.Bsize), 1<<60) / 4 * 3), err
}
