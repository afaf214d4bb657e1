package manifest

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadWhole returns a small YAML or JSON file as UTF-8 that is safe to give to Kubernetes' own decoder.
// It refuses one of more than maxBytes, a whole number of KiB, or whose aliases expand past Read's limits.
func ReadWhole(file io.Reader, maxBytes int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(maxBytes)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) <= maxBytes:
		return text, checkAliases(text)
	case maxBytes%(1<<20) == 0:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return nil, fmt.Errorf("it is larger than the limit of %d KiB", maxBytes>>10)
}
