package portal

import (
	"errors"
	"strconv"
)

const taskRows = 50

func (c *call) fleetPage() error {
	before, _ := strconv.ParseInt(c.text("before"), 10, 64) // anything else is the newest page
	nodes, nodesErr := c.Fleet.Nodes(c.Person)
	tasks, tasksErr := c.Fleet.Tasks(c.Person, before, taskRows+1)
	if err := errors.Join(nodesErr, tasksErr); err != nil {
		return err
	}
	d := data{"Nodes": nodes, "Tasks": tasks, "Before": before}
	if len(tasks) > taskRows {
		d["Tasks"], d["Older"] = tasks[:taskRows], tasks[taskRows-1].Seq
	}
	return c.show("fleet", d)
}

// addNode answers with the token, which no later page can show.
func (c *call) addNode() error {
	token, err := c.AddNode(c.ctx, c.text("name"))
	if err != nil {
		return err
	}
	return c.show("node-added", data{"Name": c.text("name"), "Token": token, "URL": c.URL})
}

func (c *call) removeNode() error {
	return c.done(c.RemoveNode(c.ctx, c.id()), "", "Revoked "+c.id()+". Its token no longer works.")
}
