// Package manifest reads Kubernetes objects from files, as kubectl and people write them.
package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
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

const (
	// MaxBytes is the size of the largest file that Read accepts.
	MaxBytes = 8 << 30
	// maxDepth is several times the nesting of the deepest CustomResourceDefinitions.
	maxDepth = 200
	// Aliases may expand the input to aliasFactor times its size, and by aliasAllowance more.
	aliasFactor, aliasAllowance = 10, 4 << 20
	readSize                    = 64 << 10
)

var (
	errTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", MaxBytes>>30)
	errTooDeep  = fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	// archives are by their first bytes. They only serve to name the cause of a refusal.
	archives = map[string]string{"\x1f\x8b": "gzip", "\x28\xb5\x2f\xfd": "zstd", "\xfd7zXZ": "xz", "BZh": "bzip2", "PK\x03\x04": "zip"}
)

// Input is what some files hold.
type Input struct {
	Objects []Object
	// Empty are the files and folders without any document. A List of no items is a document.
	Empty []string
}

// Read is ReadInput for callers to whom an empty file means nothing.
func Read(paths []string, stdin io.Reader) ([]Object, error) {
	input, err := ReadInput(paths, stdin)
	return input.Objects, err
}

// ReadInput reads the objects of every kind in files, folders (with the folders below them)
// and, for the path "-", stdin. Lists are opened. Of an object that is given twice, the last is kept.
func ReadInput(paths []string, stdin io.Reader) (Input, error) {
	r := reader{allowance: aliasAllowance}
	for _, path := range paths {
		if err := r.readPath(path, stdin); err != nil {
			return Input{}, err
		}
	}
	return Input{Objects: Distinct(r.Objects), Empty: r.Empty}, nil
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

type reader struct {
	Input
	// documents counts the Kubernetes documents so far, and allowance is what YAML may still expand to.
	documents, allowance int
}

// file is one that is being read. A folder may also hold YAML and JSON that is no manifest.
type file struct {
	*reader
	name            string
	inFolder, blank bool
	first           int // the index of its first object
	items           map[string]*item
}

func (r *reader) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		return (&file{reader: r, name: "stdin"}).read(stdin, 0)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return r.readFile(path, false)
	}
	before := r.documents
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		return r.readFile(filepath.Join(path, name), true)
	})
	if r.documents == before {
		r.Empty = append(r.Empty, path)
	}
	return err
}

func (r *reader) readFile(name string, inFolder bool) error {
	opened, err := os.Open(name)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	if info.Size() > MaxBytes {
		return fmt.Errorf("%s: %w", name, errTooLarge)
	}
	return (&file{reader: r, name: name, inFolder: inFolder}).read(opened, info.Size())
}

func (f *file) read(from io.Reader, size int64) error {
	from = bufio.NewReaderSize(from, readSize) // the transformer asks for 4 KiB at a time
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	n, err := buffer.ReadFrom(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if n > MaxBytes {
		err = errTooLarge
	}
	if err == nil {
		err = f.parse(buffer.Bytes())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

// parse reads JSON values and then YAML documents, as kubectl does.
func (f *file) parse(text []byte) error {
	// These are asked first, so that the text can be freed once its items are converted.
	start := string(text[:min(len(text), 8)])
	endsWithinLine := !bytes.HasSuffix(text, []byte("\n"))
	noManifest := f.inFolder && !bytes.Contains(text, []byte("apiVersion"))
	f.first, f.blank = len(f.Objects), true
	end, err := f.readJSON(text)
	if err == nil {
		err = InParallel(f.Objects[f.first:], (*Object).compact)
	}
	if err == nil && len(bytes.TrimLeft(text[end:], "\r\n")) > 0 {
		blanks := bytes.Repeat([]byte("\n"), countLines(text[:end])) // so that lines have their numbers
		f.allowance += aliasFactor * len(text[end:])
		text, f.items = convertItems(text[end:])
		err = f.readYAML(slices.Insert(text, 0, blanks...))
		if err != nil && endsWithinLine {
			err = fmt.Errorf("%w (the file ends within a line: was it cut short?)", err)
		}
	}
	for magic, format := range archives {
		if err != nil && strings.HasPrefix(start, magic) {
			return fmt.Errorf("it is compressed with %s: unpack it first", format)
		}
	}
	if err == nil && f.blank {
		f.Empty = append(f.Empty, f.name)
	}
	if noManifest && errors.Is(err, errMisfit) {
		return nil
	}
	return err
}
