# Not KEDA's own definition: only the fields that the manifests use, written from KEDA's documentation.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scaledobjects.keda.sh}
spec:
  group: keda.sh
  scope: Namespaced
  names: {kind: ScaledObject, plural: scaledobjects}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [scaleTargetRef, triggers]
              properties:
                scaleTargetRef: {type: object, required: [name], properties: {name: {type: string}}}
                minReplicaCount: {type: integer}
                maxReplicaCount: {type: integer}
                advanced: {type: object, x-kubernetes-preserve-unknown-fields: true}
                triggers:
                  type: array
                  items:
                    type: object
                    required: [type, metadata]
                    properties:
                      type: {type: string}
                      metadata: {type: object, additionalProperties: {type: string}}
