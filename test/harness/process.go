package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Process is what /proc says of a process. Other systems show none.
type Process struct {
	PID, Parent int
	Args        string // separated by spaces
	Zombie      bool
	started     string
}

// Processes returns the running server, first, and everything that it started.
func (u *Usher) Processes() []Process { return Family(u.PID()) }

// Browsers returns the main process of each Chromium that the server runs.
func (u *Usher) Browsers() []Process {
	var browsers []Process
	for _, p := range u.Processes() {
		if p.Parent == u.PID() && strings.Contains(p.Args, "--remote-debugging-pipe") {
			browsers = append(browsers, p)
		}
	}
	return browsers
}

// Family returns a process, first, and its descendants.
func Family(pid int) []Process {
	var family []Process
	children := map[int][]Process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		if p, ok := readProcess(id); ok {
			children[p.Parent] = append(children[p.Parent], p)
			if id == pid {
				family = append(family, p)
			}
		}
	}
	for i := 0; i < len(family); i++ {
		family[i].Args = strings.ReplaceAll(procFile(family[i].PID, "cmdline"), "\x00", " ")
		family = append(family, children[family[i].PID]...)
	}
	return family
}

// Alive reports whether the process still runs.
func (p Process) Alive() bool {
	now, ok := readProcess(p.PID)
	return ok && !now.Zombie && now.started == p.started
}

// Memory returns the process's proportional set size in bytes, which adds up
// truthfully over processes that share pages. A process that is not dumpable shows
// others only its resident size, which is then returned.
func (p Process) Memory() int64 {
	_, rest, ok := strings.Cut(procFile(p.PID, "smaps_rollup"), "\nPss:")
	if !ok {
		_, rest, _ = strings.Cut(procFile(p.PID, "status"), "\nVmRSS:")
	}
	var kB int64
	_, _ = fmt.Sscan(rest, &kB) // a process that is gone uses none
	return kB << 10
}

func readProcess(pid int) (Process, bool) {
	stat := procFile(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	if len(fields) < 20 {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(fields[1])
	return Process{PID: pid, Parent: parent, Zombie: fields[0] == "Z", started: fields[19]}, true
}

func procFile(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // it may just have ended
	return string(data)
}
