format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.spectral.short_time: [stft, istft]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.spectral.windows:
      [hann_window, hamming_window, blackman_window, bartlett_window, kaiser_window]
  specnn.fft:
    specnn_runtime._tensor.functions.spectral.fourier:
      [fft, fft2, fftn, ifft, ifft2, ifftn, rfft, rfft2, rfftn, irfft, irfft2, irfftn, hfft, hfft2, hfftn,
       ihfft, ihfft2, ihfftn]
    specnn_runtime._tensor.functions.spectral.frequencies: [fftfreq, rfftfreq, fftshift, ifftshift]
  specnn.signal.windows:
    specnn_runtime._tensor.functions.spectral.windows:
      [bartlett, blackman, cosine, exponential, gaussian, general_cosine, general_hamming, hamming, hann,
       kaiser, nuttall]
