# Prometheus rules for holdoutguard. Every replica reports the same budgets, hence `max by`.
groups:
  - name: holdoutguard
    rules:
      - alert: HoldoutBudgetLow
        expr: |
          max by (holdout) (holdoutguard_budget_remaining / holdoutguard_budget_limit) < 0.2
          unless on (holdout) holdoutguard_status{status="exhausted"} == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.holdout }} has {{ $value | humanizePercentage }} of its budget left"
          description: "See who spends it with `holdoutguard audit {{ $labels.holdout }}`, and collect unseen data."

      - alert: HoldoutExhausted
        expr: max by (holdout) (holdoutguard_status{status="exhausted"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.holdout }} answers no more queries"
          description: "Certify the best model, then seal unseen data and retire it."

      - alert: HoldoutSpendingFell
        expr: max by (holdout) (resets(holdoutguard_budget_spent[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.holdout }} has spent less than it had before"
          description: "Unless it was retired and sealed anew, a backup was restored. Run `holdoutguard verify` with your last checkpoint."

      - alert: HoldoutguardFailing
        expr: |
          sum(rate(holdoutguard_requests_total{status=~"5.."}[5m]))
          / sum(rate(holdoutguard_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"
          description: "Look for lines of level `error` in the service's log."

      - alert: HoldoutguardDown
        expr: up{job="holdoutguard"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "The service or its Redis is down, or the scraper's token has expired."
