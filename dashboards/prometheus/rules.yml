# The agents' troubles. `critical` wakes somebody; `warning` can wait for the day. Needs Prometheus 2.42 or later.
# `keep_firing_for` bridges a restart of stallwatch, which must not resolve an alert and then page again.
groups:
  - name: stallwatch
    rules:
      # Every process reports the journal's counts, each as of its own scrape. Joined label by label, a session that
      # has moved from one label to another would count twice. So they are read from the process scraped last.
      - record: instance:stallwatch_journal_read:latest
        expr: topk(1, timestamp(stallwatch_today_usd))
      - record: config_state:stallwatch_sessions:sum
        expr: sum by (config, state) (stallwatch_sessions and on (instance) instance:stallwatch_journal_read:latest)
      - record: config:stallwatch_sessions:sum
        expr: sum by (config) (config_state:stallwatch_sessions:sum)
      - record: config_kind:stallwatch_alerting_sessions:sum
        expr: sum by (config, kind) (stallwatch_alerting_sessions and on (instance) instance:stallwatch_journal_read:latest)
      # A process that does not know Prometheus's token reports the same alerts without their text.
      - record: alert:stallwatch_session_alert:max
        expr: |
          max by (session, alert, kind, step, why, pattern, config, harness, project, team) (
            stallwatch_session_alert{why!=""} or on (session, alert, kind) stallwatch_session_alert
          )

      # It has no label that could change, so it pages once however the trouble spreads. It also begins no later
      # and ends later than the sessions' own alerts, which it inhibits.
      - alert: StallwatchFleetThrashing
        expr: |
          sum(config_kind:stallwatch_alerting_sessions:sum{kind="stuck"}) >= 5
          and on () (
            sum(config_kind:stallwatch_alerting_sessions:sum{kind="stuck"}) >= 0.1 * sum(config:stallwatch_sessions:sum)
            or
            (config_kind:stallwatch_alerting_sessions:sum{kind="stuck"} >= 5)
              >= on (config) 0.25 * config:stallwatch_sessions:sum
          )
        keep_firing_for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sessions are stuck at once"
          description: >-
            {{ range query "topk(1, config_kind:stallwatch_alerting_sessions:sum{kind='stuck'} > 0)" -}}
            Most run {{ .Labels.config }} ({{ .Value }}).{{ end }}
            {{ range query "topk(1, count by (why) (alert:stallwatch_session_alert:max{kind='stuck', why!=''}))" -}}
            The commonest reason ({{ .Value }}): {{ .Labels.why }}{{ end }}
          runbook: "If they share a config, roll it back. If they share an error, mend what it names."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchFleetThrashing"
          console_url: "http://127.0.0.1:7447/?alert=stuck"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-fleet"

      # One blocked session only notifies. A few turns of a large fleet die of a passing error at any time, but none
      # of an empty balance or a refused login.
      - record: cause:stallwatch_api_error_sessions:sum
        expr: sum by (cause) (stallwatch_api_error_sessions and on (instance) instance:stallwatch_journal_read:latest)
      - alert: StallwatchApiErrors
        expr: |
          cause:stallwatch_api_error_sessions:sum >= 5
          and (
            cause:stallwatch_api_error_sessions:sum{cause=~"balance|login"}
            or
            cause:stallwatch_api_error_sessions:sum >= on () group_left 0.1 * sum(config:stallwatch_sessions:sum)
          )
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sessions have died of one API error: {{ $labels.cause }}"
          description: >-
            They cannot go on until the model's API serves them again.
            {{- range query "topk(1, count by (why) (last_over_time(alert:stallwatch_session_alert:max{pattern='api_error', why!=''}[15m])))" }}
            The commonest reason ({{ .Value }}): {{ .Labels.why }}{{ end }}
          runbook: "Mend the balance, the key or the limit, or wait out the outage. Then start the sessions again."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchApiErrors"
          console_url: "http://127.0.0.1:7447/?alert=blocked"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-fleet"

      - alert: StallwatchSessionStuck
        expr: max without (kind) (alert:stallwatch_session_alert:max{kind="stuck"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} is stuck since step {{ $labels.step }}"
          description: &why '{{ or $labels.why "The console has the reason. Prometheus gets it only with a token." }}'
          runbook: "Look at the steps. If the agent is looping, tell it what it is missing, or stop it."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchSessionStuck"
          # urlquery writes a space as +, which a path would keep.
          console_url: &session 'http://127.0.0.1:7447/sessions/{{ $labels.session | urlquery | reReplaceAll "[+]" "%20" }}'

      - alert: StallwatchSessionSilent
        expr: max without (kind) (alert:stallwatch_session_alert:max{kind="silent"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} is silent since step {{ $labels.step }}"
          description: *why
          runbook: "See whether the agent waits for a permission, its command hangs, or its process has died."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchSessionSilent"
          console_url: *session

      - alert: StallwatchIntegrity
        expr: max without (kind) (alert:stallwatch_session_alert:max{kind="integrity"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} has an integrity alert at step {{ $labels.step }}"
          description: *why
          runbook: "Read the steps that it names before you trust or merge the session's work."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchIntegrity"
          console_url: *session

      - alert: StallwatchOverBudget
        expr: max without (kind) (alert:stallwatch_session_alert:max{kind="budget"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.session }} is over its budget"
          description: *why
          runbook: "Stop the agent, or raise the budget."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchOverBudget"
          console_url: *session

      - alert: StallwatchSignalsFailing
        expr: |
          sum by (action, state) (
            increase(stallwatch_signals_total{action=~"notify|pause|stop", state=~"ignored|failed"}[15m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "A {{ $labels.action }} signal has ended as {{ $labels.state }}"
          description: "An agent that should have halted may be running, or a person was not told."
          runbook: "End an agent that ignores a stop where it runs. For a notification, the worker's log has the cause."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchSignalsFailing"
          console_url: "http://127.0.0.1:7447/?alert=stuck"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-defects"

      - record: budget:stallwatch_budget_used_ratio:max
        expr: max by (budget, team) (stallwatch_budget_used_ratio)
      # Four hours, or until the budgets start anew at midnight, UTC.
      - record: :stallwatch_budget_horizon_seconds:min
        expr: clamp_max(vector(86400 - time() % 86400), 4 * 3600)
      # The long window spares a burst. The short one ends the page once the spending has stopped.
      - alert: StallwatchBudgetBurn
        expr: |
          budget:stallwatch_budget_used_ratio:max > 0.25
          and predict_linear(budget:stallwatch_budget_used_ratio:max[1h], scalar(:stallwatch_budget_horizon_seconds:min)) > 1
          and predict_linear(budget:stallwatch_budget_used_ratio:max[10m], scalar(:stallwatch_budget_horizon_seconds:min)) > 1
          and delta(budget:stallwatch_budget_used_ratio:max[10m]) > 0
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.budget }}{{ with $labels.team }} of {{ . }}{{ end }} will not last the day"
          description: "{{ $value | humanizePercentage }} of it is spent, and at this rate all is within four hours."
          runbook: "Stop the sessions that cost most, the stuck ones first, or raise the budget."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchBudgetBurn"
          console_url: "http://127.0.0.1:7447/"
          dashboard_url: "http://127.0.0.1:3000/d/stallwatch-fleet"
