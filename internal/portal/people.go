package portal

import (
	"errors"

	"usher/internal/owner"
	"usher/internal/site"
)

// peoplePage is the person's own account and, for an admin, everyone's.
func (c *call) peoplePage() error {
	me, err := c.Me()
	if err != nil {
		return err
	}
	people, err := c.People()
	if err != nil && !errors.Is(err, owner.ErrNotAdmin) {
		return err
	}
	return c.show("people", data{"Me": me, "People": people, "First": c.Vault.Person(), "Provider": c.Entrance.Provider != nil})
}

func (c *call) addPerson() error {
	n := owner.NewPerson{Name: c.text("name"), Admin: c.text("admin") != "", Password: c.secret("password"), Subject: c.text("subject")}
	_, err := c.AddPerson(c.ctx, n)
	return c.done(err, "/people", "Added "+n.Name+".")
}

func (c *call) removePerson() error {
	return c.done(c.RemovePerson(c.ctx, c.id()), "/people", "Removed "+c.id()+".")
}

func (c *call) setPassword() error {
	password := c.secret("password")
	if !password.Equal(c.secret("again")) {
		return errors.New("the two passwords differ; type both again")
	}
	return c.done(c.SetPassword(c.ctx, c.id(), password), "/people", "Set the password. "+c.id()+" is signed out everywhere.")
}

func (c *call) allowPerson() error {
	address, err := site.ParseHost(c.text("address"))
	if err != nil {
		return err
	}
	if c.text("close") != "" {
		return c.done(c.DisallowPerson(c.ctx, c.id(), address), "/people", "Closed "+address.String()+".")
	}
	return c.done(c.AllowPerson(c.ctx, c.id(), address), "/people", c.id()+" may now name "+address.String()+".")
}
