rule_files: [../../dashboards/prometheus/rules.yml]
evaluation_interval: 30s
tests:
  # One process reports the alert, both are away for a minute, and then another reports it.
  - interval: 30s
    input_series:
      - series: stallwatch_session_alert{instance="a", kind="stuck", session="s", alert="1", step="7", why="It loops."}
        values: _ _ 1 1 stale
      - series: stallwatch_session_alert{instance="b", kind="stuck", session="s", alert="1", step="7", why="It loops."}
        values: _ _ 1 1 stale _ 1 1 stale
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 30s, exp_samples: [] }
      - { expr: count(ALERTS), eval_time: 2m30s, exp_samples: [{ value: 1 }] }
      - { expr: count(ALERTS), eval_time: 7m, exp_samples: [] }
    alert_rule_test:
      - alertname: StallwatchSessionStuck
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, session: s, alert: "1", step: "7", why: It loops. }
            exp_annotations:
              summary: Session s is stuck since step 7
              description: It loops.
              runbook: Look at the steps with `stallwatch show` and the session's id. If the agent is looping, interrupt it and tell it what it is missing.

  # Each kind has its own alert.
  - interval: 30s
    input_series:
      - { series: 'stallwatch_session_alert{kind="silent", session="a"}', values: _ _ 1 1 1 1 }
      - { series: 'stallwatch_session_alert{kind="budget", session="b"}', values: _ _ _ _ 1 1 }
      - { series: 'stallwatch_session_alert{kind="integrity", session="c"}', values: _ _ _ _ 1 1 }
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 30s, exp_samples: [] }
      - expr: count by (alertname, session) (ALERTS)
        eval_time: 2m
        exp_samples:
          - { labels: '{alertname="StallwatchSessionSilent", session="a"}', value: 1 }
          - { labels: '{alertname="StallwatchOverBudget", session="b"}', value: 1 }
          - { labels: '{alertname="StallwatchIntegrity", session="c"}', value: 1 }
