package portal

import (
	"errors"
	"io"

	"usher/internal/importer"
	"usher/internal/secret"
)

func (c *call) importPage() error { return c.show("import", nil) }

func (c *call) importFile() error {
	upload, _, err := c.r.FormFile("file")
	if err != nil {
		return errors.New("choose a file")
	}
	defer upload.Close()
	content, err := io.ReadAll(upload)
	if err != nil {
		return err
	}
	defer clear(content)
	id, preview := c.text("site"), c.text("preview") != ""
	file, err := importer.Read(content, importer.Options{ID: id, Username: c.text("username"), Passphrase: func() (secret.Value, error) {
		if passphrase := c.secret("file_passphrase"); !passphrase.IsZero() {
			return passphrase, nil
		}
		return secret.Value{}, errors.New("this is a 1Claw vault; give its passphrase under “More options”")
	}})
	switch cookies := errors.Is(err, importer.ErrCookies); {
	case cookies && id == "":
		return errors.New("this is a cookie file; name the site whose session it is under “More options”")
	case cookies:
		brought, err := c.ImportCookies(c.ctx, id, content, preview)
		if err != nil {
			return err
		}
		return c.show("imported", data{"Preview": preview, "Site": id, "Session": brought, "Skipped": brought.Skipped})
	case err != nil:
		return err
	}
	if err := c.Import(c.ctx, file, c.list("only"), preview); err != nil {
		return err
	}
	return c.show("imported", data{"Preview": preview, "Items": file.Items, "Skipped": file.Skipped})
}
