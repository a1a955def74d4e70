# Needs Prometheus 2.42 or later.
groups:
  - name: stallwatch
    rules:
      - alert: StallwatchSessionStuck
        # Every stallwatch process reports the same alerts, from the journal. Dropping `instance` makes them one.
        expr: max by (session, alert, step, why, harness, project) (stallwatch_session_alert{kind="stuck"})
        # A restart of stallwatch must not resolve the alert and then page again.
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} is stuck since step {{ $labels.step }}"
          description: "{{ $labels.why }}"
          runbook: "Look at the steps with `stallwatch show` and the session's id. If the agent is looping, interrupt it and tell it what it is missing."

      - alert: StallwatchSessionSilent
        expr: max by (session, alert, step, why, harness, project) (stallwatch_session_alert{kind="silent"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} is silent since step {{ $labels.step }}"
          description: "{{ $labels.why }}"
          runbook: "See whether the agent waits for a permission, its command hangs, or its process has died."

      - alert: StallwatchIntegrity
        expr: max by (session, alert, step, why, harness, project) (stallwatch_session_alert{kind="integrity"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} has an integrity alert at step {{ $labels.step }}"
          description: "{{ $labels.why }}"
          runbook: "Read the steps that it names before you trust or merge the session's work."

      - alert: StallwatchOverBudget
        expr: max by (session, alert, step, why, harness, project) (stallwatch_session_alert{kind="budget"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.session }} is over its budget"
          description: "{{ $labels.why }}"
          runbook: "`stallwatch sessions` shows what each session has cost. Stop the agent, or raise the budget."
