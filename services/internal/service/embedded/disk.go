package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
