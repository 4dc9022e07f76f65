package bus

import (
	"sync/atomic"

	"usher/internal/fleet"
)

// announcement is the payloads that tell of one arrival or departure.
type announcement struct {
	ref            string
	arrived        bool
	diff, greeting []byte
}

// news keeps the latest announcement, since every member of a work key is told of it in a row.
type news struct{ latest atomic.Pointer[announcement] }

func (n *news) of(m *fleet.Member, arrived bool) *announcement {
	if a := n.latest.Load(); a != nil && a.ref == m.Ref && a.arrived == arrived {
		return a
	}
	joins, leaves := presences(m), presences()
	if !arrived {
		joins, leaves = leaves, joins
	}
	a := &announcement{
		ref: m.Ref, arrived: arrived,
		diff:     fleet.Encode(object{"joins": joins, "leaves": leaves}),
		greeting: fleet.Encode(object{"agent": m.Name, "role": m.Role, "machine": m.Machine, "work_key": m.WorkKey}),
	}
	n.latest.Store(a)
	return a
}
