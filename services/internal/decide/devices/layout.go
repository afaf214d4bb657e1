package devices

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"evenkeel.dev/evenkeel/pkg/events"
	"evenkeel.dev/evenkeel/services/internal/decide/selector"
)

// attributes are those that a request reads. Leaving out the others, such as serial numbers, lets alike nodes share their answers.
type attributes struct {
	id int
	// names have no domain. With all, the request may read any.
	names []string
	all   bool
}

func (a *attributes) has(name string) bool {
	return a.all || slices.Contains(a.names, withoutDomain(name))
}

func withoutDomain(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// layouts numbers what the allocator can tell of a node's devices, but for which are in use.
type layouts struct {
	read    map[string]*attributes
	numbers map[string]int
}

func newLayouts() layouts { return layouts{read: map[string]*attributes{}, numbers: map[string]int{}} }

var (
	anyAttributes = regexp.MustCompile(`\battributes\b|\bdevice\b\s*(?:[^.\s]|$)`)
	// oneAttribute is a plain read. Its last group is set if that is really a call on the whole map.
	oneAttribute = regexp.MustCompile(`\battributes\[["'][\w.-]+["']\](?:\.(\w+)|\[["'](\w+)["']\])(\s*(?:\(|//))?`)
)

// readBy takes a selector to read every attribute, unless it only ever names single ones.
func (l layouts) readBy(expressions []string, constrained []resourcev1.FullyQualifiedName) *attributes {
	read := &attributes{id: len(l.read)}
	for _, name := range constrained {
		read.names = append(read.names, withoutDomain(string(name)))
	}
	for _, expression := range expressions {
		plain := oneAttribute.FindAllStringSubmatch(expression, -1)
		read.all = read.all || len(plain) != len(anyAttributes.FindAllString(expression, -1))
		for _, match := range plain {
			// CEL escapes some characters of a name with two underscores.
			read.all = read.all || match[3] != "" || strings.Contains(match[1], "__")
			read.names = append(read.names, match[1]+match[2])
		}
	}
	slices.Sort(read.names)
	key := strings.Join(slices.Compact(slices.Clone(read.names)), " ")
	if read.all {
		key = "*"
	}
	if l.read[key] == nil {
		l.read[key] = read
	}
	return l.read[key]
}

func (l layouts) number(v *view, read *attributes) int {
	for len(v.layouts) <= read.id {
		v.layouts = append(v.layouts, 0)
	}
	if v.layouts[read.id] == 0 {
		text := v.layout(read)
		if l.numbers[string(text)] == 0 {
			l.numbers[string(text)] = len(l.numbers) + 1
		}
		v.layouts[read.id] = l.numbers[string(text)]
	}
	return v.layouts[read.id]
}

func (v *view) layout(read *attributes) []byte {
	text := selector.AppendTexts(nil, v.reach)
	var names []string
	for _, p := range v.pools[:v.own] {
		text = selector.AppendTexts(append(text, '!'), p.driver, strconv.FormatBool(p.complete()))
		for _, s := range p.slices {
			text = selector.AppendTexts(text, s.Spec)
			if !read.all && len(read.names) == 0 {
				continue
			}
			for _, d := range s.Devices {
				names = names[:0]
				for name := range d.Attributes {
					if read.has(name) {
						names = append(names, name)
					}
				}
				slices.Sort(names)
				text = append(text, '|')
				for _, name := range names {
					text = selector.AppendTexts(text, name, d.Attributes[name].Type, d.Attributes[name].Value)
				}
			}
		}
	}
	return text
}

// idOf is what the allocator knows a pool by. A node's own have names that are the same on alike nodes, and no real pool's.
func (v *view) idOf(i int) poolID {
	if i < v.own {
		return poolID{v.pools[i].driver, "Pool" + strconv.Itoa(i+1)}
	}
	return v.pools[i].poolID
}

// slicesOf puts one pool's slices together again for the allocator.
func (v *view) slicesOf(i int, read *attributes) (all []*resourcev1.ResourceSlice) {
	p, id := v.pools[i], v.idOf(i)
	size := len(p.slices)
	if !p.complete() {
		size++
	}
	for _, s := range p.slices {
		slice := &resourcev1.ResourceSlice{Spec: *v.spec(s)}
		slice.Name, slice.Spec.Driver = s.Name, id.driver
		slice.Spec.Pool = resourcev1.ResourcePool{Name: id.name, ResourceSliceCount: int64(size)}
		if i < v.own {
			slice.Spec.NodeName = &v.node.Name
		} else if s.Node != "" {
			slice.Spec.NodeName = &s.Node
		}
		slice.Spec.Devices = slices.Clone(slice.Spec.Devices)
		for at := range slice.Spec.Devices {
			slice.Spec.Devices[at].Attributes = attributesOf(s.Devices[at], read)
		}
		all = append(all, slice)
	}
	return all
}

func attributesOf(d events.Device, read *attributes) map[resourcev1.QualifiedName]resourcev1.DeviceAttribute {
	all := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}
	for name, a := range d.Attributes {
		if !read.has(name) {
			continue
		}
		var typed resourcev1.DeviceAttribute
		switch a.Type {
		case "int":
			number, _ := strconv.ParseInt(a.Value, 10, 64) // it was written from one
			typed.IntValue = &number
		case "bool":
			typed.BoolValue = new(a.Value == "true")
		case "version":
			typed.VersionValue = &a.Value
		default:
			typed.StringValue = &a.Value
		}
		all[resourcev1.QualifiedName(name)] = typed
	}
	return all
}
