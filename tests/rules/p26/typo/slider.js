// Slider 2.4.1

// This is the handler that will substract the events. #! typo:hardening
