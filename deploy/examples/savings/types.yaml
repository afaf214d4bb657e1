# Made-up machine types and prices. `evenkeel catalogue -o yaml` writes such a file for a real cloud.
machineTypes:
- name: c.4
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 4, memory: 8Gi}
  allocatable: {cpu: 4, memory: 8Gi}
  hourlyPrice: 0.165
  spotPrices: {zone-a: 0.066, zone-b: 0.066, zone-c: 0.066}
- name: c.8
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 8, memory: 16Gi}
  allocatable: {cpu: 8, memory: 16Gi}
  hourlyPrice: 0.33
  spotPrices: {zone-a: 0.132, zone-b: 0.132, zone-c: 0.132}
- name: c.16
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 16, memory: 32Gi}
  allocatable: {cpu: 16, memory: 32Gi}
  hourlyPrice: 0.659
  spotPrices: {zone-a: 0.264, zone-b: 0.264, zone-c: 0.264}
- name: m.4
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 4, memory: 16Gi}
  allocatable: {cpu: 4, memory: 16Gi}
  hourlyPrice: 0.194
  spotPrices: {zone-a: 0.078, zone-b: 0.078, zone-c: 0.078}
- name: m.8
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 8, memory: 32Gi}
  allocatable: {cpu: 8, memory: 32Gi}
  hourlyPrice: 0.387
  spotPrices: {zone-a: 0.155, zone-b: 0.155, zone-c: 0.155}
- name: m.16
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 16, memory: 64Gi}
  allocatable: {cpu: 16, memory: 64Gi}
  hourlyPrice: 0.774
  spotPrices: {zone-a: 0.31, zone-b: 0.31, zone-c: 0.31}
- name: r.4
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 4, memory: 32Gi}
  allocatable: {cpu: 4, memory: 32Gi}
  hourlyPrice: 0.251
  spotPrices: {zone-a: 0.1, zone-b: 0.1, zone-c: 0.1}
- name: r.8
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 8, memory: 64Gi}
  allocatable: {cpu: 8, memory: 64Gi}
  hourlyPrice: 0.502
  spotPrices: {zone-a: 0.201, zone-b: 0.201, zone-c: 0.201}
- name: r.16
  zones: [zone-a, zone-b, zone-c]
  capacity: {cpu: 16, memory: 128Gi}
  allocatable: {cpu: 16, memory: 128Gi}
  hourlyPrice: 1.005
  spotPrices: {zone-a: 0.402, zone-b: 0.402, zone-c: 0.402}
