package importer

import (
	"errors"
	"fmt"
)

func (f *File) readBitwarden(data []byte) error {
	var export struct {
		Encrypted bool
		Items     []struct {
			Type                      int
			Name, Notes               string
			DeletedDate, ArchivedDate string
			Fields                    []struct{}
			Login                     struct {
				Username, Password, TOTP string
				Fido2Credentials         []struct{}
				URIs                     []struct {
					URI   string
					Match int
				}
			}
		}
	}
	if err := decodeJSON(data, &export); err != nil {
		return err
	}
	if export.Encrypted {
		return errors.New(`this Bitwarden export is encrypted; export again as ".json" or ".csv", not ".json (Encrypted)"`)
	}
	const typeLogin, matchRegexp, matchNever = 1, 4, 5
	for i, item := range export.Items {
		l := login{where: fmt.Sprintf("item %d", i+1), title: item.Name, username: item.Login.Username, password: item.Login.Password, totp: item.Login.TOTP}
		for _, uri := range item.Login.URIs {
			if uri.Match != matchRegexp && uri.Match != matchNever {
				l.urls = append(l.urls, uri.URI)
			}
		}
		if item.Notes != "" {
			l.notes = append(l.notes, notesLeft)
		}
		if len(item.Fields) > 0 {
			l.notes = append(l.notes, fieldsLeft)
		}
		if len(item.Login.Fido2Credentials) > 0 {
			l.notes = append(l.notes, "its passkey is not imported; enrol one with `usher site passkey`")
		}
		switch {
		case item.Type != typeLogin:
			f.skip(l.where, notLogin)
		case item.DeletedDate != "" || item.ArchivedDate != "":
			f.skip(l.where, setAside)
		default:
			f.addLogin(l)
		}
	}
	return nil
}
