// Package manifest reads Kubernetes objects from files, as kubectl and people write them.
package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that Read accepts.
const MaxBytes = 8 << 30

var errTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", MaxBytes>>30)

// Read returns the objects of every kind in files, folders (with the folders
// below them) and, for the path "-", stdin. Lists are opened. Of an object that
// is given twice, the last is kept.
func Read(paths []string, stdin io.Reader) ([]Object, error) {
	var all []Object
	for _, path := range paths {
		objects, err := readPath(path, stdin)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return Distinct(all), nil
}

// Distinct keeps the last of each object that is given more than once.
func Distinct(objects []Object) []Object {
	at := make(map[[4]string]int, len(objects))
	kept := make([]Object, 0, len(objects))
	for _, o := range objects {
		key := [4]string{o.Group(), o.Kind, cmp.Or(o.Namespace, "default"), o.Name}
		if i, seen := at[key]; seen && o.Name != "" {
			kept[i] = o
			continue
		}
		at[key] = len(kept)
		kept = append(kept, o)
	}
	return kept
}

func readPath(path string, stdin io.Reader) ([]Object, error) {
	if path == "-" {
		return source{name: "stdin"}.read(stdin, 0)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return source{name: path}.readFile()
	}
	var all []Object
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		objects, err := source{name: filepath.Join(path, name), inFolder: true}.readFile()
		all = append(all, objects...)
		return err
	})
	return all, err
}

// source is one file. A folder may also hold YAML and JSON that is no manifest.
type source struct {
	name     string
	inFolder bool
}

func (s source) readFile() ([]Object, error) {
	file, err := os.Open(s.name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s: %w", s.name, errTooLarge)
	}
	return s.read(file, info.Size())
}

func (s source) read(r io.Reader, size int64) ([]Object, error) {
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	n, err := text.ReadFrom(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if n > MaxBytes {
		err = errTooLarge
	}
	var objects []Object
	if err == nil {
		objects, err = inParallel(documents(text.Bytes()), s.parse)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	for i := range objects {
		if o := &objects[i]; o.Name == "" && o.generateName != "" {
			o.Name = fmt.Sprintf("%s%s-%d", o.generateName, strings.TrimSuffix(filepath.Base(s.name), filepath.Ext(s.name)), i)
		}
	}
	return objects, nil
}
