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
		if err := errors.Join(requests.Decode(&request), check(request.Path, request.Body)); err != nil {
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
		raw, err := json.Marshal(command.Dashboard)
		var board dashboard.Dashboard
		return errors.Join(err, board.UnmarshalJSONStrict(raw), board.Validate())
	}
	return errors.New("the route is unknown")
}
