// Holds the requests of a push, read from standard input, to Grafana's own models. See `make check-grafana`.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-openapi-client-go/models"
)

func main() {
	plugins.RegisterDefaultPlugins()
	checked := 0
	for requests := json.NewDecoder(os.Stdin); requests.More(); checked++ {
		var request struct {
			Path string
			Body json.RawMessage
		}
		if err := requests.Decode(&request); err != nil {
			log.Fatal(err)
		}
		if err := check(request.Path, request.Body); err != nil {
			log.Fatalf("request %d, to %s: %v", checked+1, request.Path, err)
		}
	}
	if checked == 0 {
		log.Fatal("there was no request")
	}
	fmt.Println(checked, "requests fit Grafana's models")
}

func check(path string, body []byte) error {
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	switch path {
	case "/api/folders":
		return strict.Decode(&models.CreateFolderCommand{})
	case "/api/dashboards/db":
		var command models.SaveDashboardCommand
		if err := strict.Decode(&command); err != nil {
			return err
		}
		raw, _ := json.Marshal(command.Dashboard)
		// Where all is well, this gives an empty list of errors, and not nil.
		if err := new(dashboard.Dashboard).UnmarshalJSONStrict(raw); err != nil && err.Error() != "" {
			return err
		}
		var board dashboard.Dashboard
		if err := json.Unmarshal(raw, &board); err != nil {
			return err
		}
		return board.Validate()
	}
	return errors.New("the route is unknown")
}
