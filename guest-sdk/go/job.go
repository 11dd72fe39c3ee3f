package mrhost

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
)

// Defaults are a job's own settings, by the names of flags such as "sort-by". Flags on the command
// line win. A value is a string, a number or a bool, or a []string for "input" and "file".
type Defaults map[string]any

// A Job has any of these parts.
type Job struct {
	// Name is needed in a [Module], where job.wasm:NAME and step://NAME use it.
	Name        string
	Reader      *Reader
	Mapper      *Mapper
	Combiner    *Reducer
	Partitioner *Partitioner
	Reducer     *Reducer
	// Inputs take the place of Mapper, for a Reducer that is a [Join].
	Inputs   []Input
	Defaults Defaults
	// Driver runs once before the job. It may change the defaults, by what -D gave.
	Driver func(task *Task, defaults Defaults) error
}

// An Input is one side of a join.
type Input struct {
	Name string
	// With no Mapper, the input's records are kept as they are.
	Mapper *Mapper
	// Defaults say how to read this input.
	Defaults Defaults
}

// A Module is several named jobs in one component.
type Module struct {
	// Steps run in turn when no job is named.
	Steps []Job
	// Jobs run only by their names.
	Jobs []Job
}

// offered is what the program's main function has offered.
var offered *Module

// Main offers the job to mrhost. Call it in func main, which runs at the start of each task.
func (j Job) Main() {
	Module{Jobs: []Job{j}}.Main()
}

// Main offers the jobs to mrhost. Call it in func main, which runs at the start of each task.
func (m Module) Main() {
	if runtime.GOARCH != "wasm" {
		fmt.Fprintln(os.Stderr, "this program is an mrhost job: use `mrhost build`, and then `mrhost run`")
		os.Exit(2)
	}
	offered = &m
}

// job returns nil if there is no such job. No name means the only job, unless there are steps.
func (m *Module) job(name string) *Job {
	if name == "" {
		if len(m.Steps) == 0 && len(m.Jobs) == 1 {
			return &m.Jobs[0]
		}
		return nil
	}
	all := slices.Concat(m.Steps, m.Jobs)
	if i := slices.Index(namesOf(all), name); i >= 0 {
		return &all[i]
	}
	return nil
}

func namesOf(jobs []Job) (names []string) {
	for _, job := range jobs {
		names = append(names, job.Name)
	}
	return names
}

// settings returns the driver's answer for the job of that name.
func (m *Module) settings(task *Task, name string) ([][2]string, error) {
	defaults := Defaults{"roles": ""}
	if job := m.job(name); job != nil {
		var err error
		if defaults, err = job.defaults(task); err != nil {
			return nil, err
		}
		// The host runs each step as a --mapper, which would otherwise have to have one.
		if slices.Contains(namesOf(m.Steps), name) && !job.hasMapper() {
			defaults["mapper"] = "identity"
		}
	}
	defaults["task-on-request"] = true
	if names := namesOf(slices.Concat(m.Steps, m.Jobs)); len(m.Steps) > 0 || !slices.Equal(names, []string{""}) {
		for i, name := range names {
			if name == "" || slices.Contains(names[:i], name) {
				failWith("give each job its own Name", "the module's jobs have the names %q", names)
			}
		}
		defaults["jobs"] = strings.Join(names, ",")
	}
	if len(m.Steps) > 0 {
		defaults["steps"] = strings.Join(namesOf(m.Steps), ",")
	}

	var settings [][2]string
	for _, flag := range slices.Sorted(maps.Keys(defaults)) {
		values, isList := defaults[flag].([]string)
		if !isList {
			values = []string{fmt.Sprint(defaults[flag])}
		}
		for _, value := range values {
			settings = append(settings, [2]string{flag, value})
		}
	}
	return settings, nil
}

func (j *Job) defaults(task *Task) (Defaults, error) {
	var roles, inputs []string
	has := []bool{j.Reader != nil, j.hasMapper(), j.Combiner != nil, j.Partitioner != nil, j.Reducer != nil}
	for i, role := range []string{"reader", "mapper", "combiner", "partitioner", "reducer"} {
		if has[i] {
			roles = append(roles, role)
		}
	}
	defaults := Defaults{"roles": strings.Join(roles, ",")}
	for _, input := range j.Inputs {
		inputs = append(inputs, input.Name)
		defaults["inputs"] = strings.Join(inputs, ",")
		if j.mapperFor(input.Name) == nil {
			defaults[input.Name+".mapper"] = "identity"
		}
		for flag, value := range input.Defaults {
			defaults[input.Name+"."+flag] = value
		}
	}
	maps.Copy(defaults, j.Defaults)
	if j.Driver == nil {
		return defaults, nil
	}
	return defaults, j.Driver(task, defaults)
}

func (j *Job) hasMapper() bool {
	return j.Mapper != nil || slices.ContainsFunc(j.Inputs, func(it Input) bool { return it.Mapper != nil })
}

func (j *Job) mapperFor(name string) *Mapper {
	for _, input := range j.Inputs {
		if input.Name == name && input.Mapper != nil {
			return input.Mapper
		}
	}
	return j.Mapper
}
