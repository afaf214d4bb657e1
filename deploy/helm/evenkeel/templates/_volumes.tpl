{{/*
Fails if some claims would wait for ever, given (list $ (list "claim" ...)).
Under `helm template` lookup finds nothing, not even a namespace, and so nothing is checked.
*/}}
{{- define "evenkeel.checkVolumes" -}}
{{- $root := first . }}{{ $wanted := $root.Values.persistence.storageClass }}
{{- $unbound := 0 }}
{{- range last . }}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" $root.Release.Namespace . }}
  {{- if not (dig "spec" "volumeName" "" $claim) }}{{ $unbound = add1 $unbound }}{{ end }}
{{- end }}
{{- if and $unbound (lookup "v1" "Namespace" "" "kube-system") }}
  {{- $provisioned := false }}{{ $class := $wanted }}
  {{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
    {{- $marks := pick (.metadata.annotations | default dict) "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" }}
    {{- if or (eq .metadata.name $wanted) (and (not $wanted) (has "true" (values $marks))) }}
      {{- $class = .metadata.name }}
      {{- $provisioned = or $provisioned (ne .provisioner "kubernetes.io/no-provisioner") }}
    {{- end }}
  {{- end }}
  {{- if not $provisioned }}
    {{- $free := 0 }}
    {{- range (lookup "v1" "PersistentVolume" "" "").items }}
      {{- $ours := and (eq (dig "spec" "claimRef" "namespace" "" .) $root.Release.Namespace) (has (dig "spec" "claimRef" "name" "" .) (last $)) }}
      {{- if and (eq (dig "spec" "storageClassName" "" .) $class) (or $ours (not .spec.claimRef)) }}{{ $free = add1 $free }}{{ end }}
    {{- end }}
    {{- if lt $free $unbound }}
      {{- $lack := empty $class | ternary "the cluster has no default StorageClass" (printf "no StorageClass %s provisions volumes" $class) }}
      {{- fail (printf "the log needs a volume, but %s, and too few PersistentVolumes are free: set persistence.storageClass, or set persistence.enabled=false to lose history and timers with each pod" $lack) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
