name: google/flan-t5-base
