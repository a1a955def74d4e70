# The scheduled jobs, and what they find. Every process reports them from the journal, also while no scheduler runs.
groups:
  - name: stallwatch-batch
    rules:
      - alert: StallwatchDrift
        expr: max by (config) (stallwatch_drift) == 1
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.config }} works differently than before"
          description: "Its latest runs differ from its earlier ones by more than chance explains."
          runbook: "Read the drift report. If nobody changed the model, harness or prompt, ask the provider."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchDrift"
          console_url: "http://127.0.0.1:7447/reports"

      # One failure is retried within a minute, and a restart counts as none.
      - alert: StallwatchJobFailing
        expr: max by (name) (stallwatch_job_failures) >= 3
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The job {{ $labels.name }} keeps failing"
          description: "Its last runs have all failed or crashed. Live sessions are still watched."
          runbook: "`stallwatch reports` gives the cause, and so does the scheduler's log."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchJobFailing"
          console_url: "http://127.0.0.1:7447/reports"

      - alert: StallwatchJobsOverdue
        expr: max(stallwatch_job_overdue_seconds) > 900
        labels:
          severity: warning
        annotations:
          summary: "No scheduler runs the jobs"
          description: "A job has been due for over 15 minutes. Drift goes unnoticed, and old sessions are not deleted."
          runbook: "Start the scheduler, or read its log."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchJobsOverdue"
          console_url: "http://127.0.0.1:7447/reports"

      - alert: StallwatchPatternMatched
        expr: max without (kind) (alert:stallwatch_session_alert:max{kind="pattern"})
        keep_firing_for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Session {{ $labels.session }} matches one of your patterns at step {{ $labels.step }}"
          description: '{{ or $labels.why "The console has the reason. Prometheus gets it only with a token." }}'
          runbook: "Read the steps that it names."
          runbook_url: "{{ $externalURL }}/user/runbooks.html#StallwatchPatternMatched"
          console_url: 'http://127.0.0.1:7447/sessions/{{ $labels.session | urlquery | reReplaceAll "[+]" "%20" }}'
