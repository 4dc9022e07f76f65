package owner

import (
	"context"

	"usher/internal/fleet"
)

// AddNode enrols a browser and returns its token, which is not stored and cannot be shown again.
func (o *Owner) AddNode(ctx context.Context, name string) (token string, err error) {
	err = o.Change(ctx, func(e *Edit) error {
		if token, err = fleet.AddNode(o.Vault, e.Tx, o.Person, name); err != nil {
			return err
		}
		return e.Log("node_add", "", name)
	})
	return token, err
}

// Nodes returns the person's nodes in the order of their names. Which are connected is known only to [fleet.Fleet.Nodes].
func (o *Owner) Nodes() ([]fleet.Enrolment, error) { return fleet.Enrolments(o.Vault, o.Person) }

// RemoveNode revokes a node's token. A running server has cut its connections and failed its tasks when this returns.
func (o *Owner) RemoveNode(ctx context.Context, name string) error {
	return o.Change(ctx, func(e *Edit) error {
		if err := fleet.RemoveNode(e.Tx, o.Person, name); err != nil {
			return err
		}
		return e.Log("node_rm", "", name)
	})
}
