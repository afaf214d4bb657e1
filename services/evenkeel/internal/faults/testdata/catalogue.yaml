machineTypes:
- {name: cores-4, zones: [a], hourlyPrice: 1, capacity: {cpu: 4, memory: 16Gi}, allocatable: {cpu: 3960m, memory: 15Gi}}
- {name: cores-8, zones: [a], hourlyPrice: 2, capacity: {cpu: 8, memory: 16Gi}, allocatable: {cpu: 7920m, memory: 15Gi}}
