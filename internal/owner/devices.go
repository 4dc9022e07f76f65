package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"usher/internal/access"
	"usher/internal/site"
)

// Fault says what kind of mistake a [Mistake] is, for a door that answers with a status.
type Fault int

// The faults.
const (
	Invalid Fault = iota
	Missing
	Taken
)

// Mistake is a request that was refused for what it says. Its text is fit for whoever sent it.
type Mistake struct {
	Fault Fault
	error
}

func mistake(fault Fault, format string, args ...any) error {
	return Mistake{fault, fmt.Errorf(format, args...)}
}

// Bounds on what a person can store by way of devices.
const (
	longestLabel = 200
	longestPin   = 4096
	mostDevices  = 1000
)

func checkLabel(what, label string) error {
	if strings.TrimSpace(label) == "" || len(label) > longestLabel || strings.ContainsFunc(label, unicode.IsControl) {
		return mistake(Invalid, "%s must be one line of 1 to %d bytes", what, longestLabel)
	}
	return nil
}

// Pair adds a device and returns its credential, which is not stored and cannot be shown again. The first
// key under a label is pinned; pairing again with it revokes the earlier credential.
func (o *Owner) Pair(ctx context.Context, d *access.Device) (credential string, err error) {
	if err := checkLabel("a device's label", d.Label); err != nil {
		return "", err
	}
	if d.Pin == "" || len(d.Pin) > longestPin || len(d.Platform) > longestLabel || len(d.Version) > longestLabel {
		return "", mistake(Invalid, "public_key_pin must have 1 to %d bytes, and platform and bridge_version at most %d", longestPin, longestLabel)
	}
	d.Person = o.Person
	err = o.Change(ctx, func(e *Edit) error {
		all, err := o.Access.Devices(e.Tx, o.Person)
		if len(all) >= mostDevices {
			return mistake(Invalid, "a person can pair at most %d times", mostDevices)
		}
		for _, old := range all {
			switch {
			case old.Label != d.Label:
			case old.Pin != d.Pin:
				return mistake(Taken, "the label %q is pinned to another key; choose another label", d.Label)
			case old.Revoked.IsZero():
				err = errors.Join(err, o.Access.RevokeDevice(e.Tx, old))
			}
		}
		if err == nil {
			credential, err = o.Access.AddDevice(e.Tx, d)
		}
		return errors.Join(err, e.Log("device_pair", "", d.Label))
	})
	return credential, err
}

// Devices returns the person's devices, revoked ones too, oldest first.
func (o *Owner) Devices() ([]*access.Device, error) { return o.Access.Devices(o.Vault.DB, o.Person) }

// device finds one by its id, or the newest with a label.
func (e *Edit) device(name string) (*access.Device, error) {
	all, err := e.owner.Access.Devices(e.Tx, e.owner.Person)
	for _, d := range slices.Backward(all) {
		if d.ID == name || d.Label == name {
			return d, nil
		}
	}
	return nil, cmp.Or(err, mistake(Missing, "there is no device %.200q; see `usher device list`", name))
}

// RevokeDevice ends a device's credential, sessions and grants at once.
func (o *Owner) RevokeDevice(ctx context.Context, name string) error {
	return o.Change(ctx, func(e *Edit) error {
		d, err := e.device(name)
		if err != nil || !d.Revoked.IsZero() {
			return err
		}
		return errors.Join(o.Access.RevokeDevice(e.Tx, d), e.Log("device_revoke", "", d.Label))
	})
}

// AddWorkload completes w from the names of its Agent and Device, and returns its credential, which
// is not stored and cannot be shown again.
func (o *Owner) AddWorkload(ctx context.Context, w *access.Workload) (credential string, err error) {
	if !site.ValidID(w.Name) {
		return "", mistake(Invalid, `a workload's name must be at most %d letters, digits, "-", "_" and ".", starting with a letter or digit`, site.MaxIDLength)
	}
	if !w.Expires.IsZero() && time.Now().After(w.Expires) {
		return "", mistake(Invalid, "the workload would have expired already; give a time in the future")
	}
	err = o.Change(ctx, func(e *Edit) error {
		d, err := e.device(w.Device)
		if err != nil {
			return err
		}
		if !d.Revoked.IsZero() {
			return mistake(Invalid, "device %q has been revoked; pair it again", d.Label)
		}
		w.Person, w.DeviceID, w.Device = o.Person, d.ID, d.Label
		if w.AgentID, err = access.AgentID(e.Tx, o.Person, w.Agent); w.AgentID == "" {
			return cmp.Or(err, mistake(Missing, "there is no agent %.200q; see `usher agent list`", w.Agent))
		}
		for _, id := range w.Sites {
			if entry, err := o.Vault.Site(e.Tx, o.Person, id); entry == nil {
				return cmp.Or[error](err, Mistake{Missing, errNoSite(id)})
			}
		}
		if old, _ := e.workload(w.Name); old != nil {
			return mistake(Taken, "workload %s exists; choose another name, or revoke it with `usher workload rm`", w.Name)
		}
		credential, err = o.Access.AddWorkload(e.Tx, w)
		return errors.Join(err, e.Log("workload_add", "", w.Name+" for "+w.Agent+" on "+d.Label))
	})
	return credential, err
}

// Workloads returns the person's workload credentials in the order of their names.
func (o *Owner) Workloads() ([]*access.Workload, error) {
	all, err := o.Access.Workloads(o.Vault.DB, o.Person)
	slices.SortFunc(all, func(x, y *access.Workload) int { return strings.Compare(x.Name, y.Name) })
	return all, err
}

func (e *Edit) workload(name string) (*access.Workload, error) {
	all, err := e.owner.Access.Workloads(e.Tx, e.owner.Person)
	if i := slices.IndexFunc(all, func(w *access.Workload) bool { return w.Name == name }); i >= 0 {
		return all[i], nil
	}
	return nil, cmp.Or(err, mistake(Missing, "there is no workload %.200q; see `usher workload list`", name))
}

// RemoveWorkload revokes a workload credential, and the sessions that it opened, at once.
func (o *Owner) RemoveWorkload(ctx context.Context, name string) error {
	return o.Change(ctx, func(e *Edit) error {
		w, err := e.workload(name)
		if err != nil {
			return err
		}
		return errors.Join(o.Access.RemoveWorkload(e.Tx, w), e.Log("workload_rm", "", name))
	})
}
