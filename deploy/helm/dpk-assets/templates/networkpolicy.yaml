{{- if .Values.networkPolicy.enabled }}
# Run pods and ClamAV stay open, since the workers of an outside cluster connect to them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "dpk.metadata" (list . "private") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ quote .Release.Name }}}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [location, postgresql, ray{{ if not .Values.ingress.enabled }}, webserver{{ end }}]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}
