name: napari-cest
display_name: CEST
visibility: public
categories: [Image Processing, Measurement, IO, Simulation, Visualization]
contributions:
  commands:
    - id: napari-cest.workflow
      title: Open the CEST workflow
      python_name: napari_cest.gui.launch:CestDock
    - id: napari-cest.spectrum
      title: Open the Z-spectrum plot
      python_name: napari_cest.gui.spectrum:SpectrumDock
    - id: napari-cest.study
      title: Open the CEST study
      python_name: napari_cest.gui.study.dock:StudyDock
    - id: napari-cest.read
      title: Read an MRI scan
      python_name: napari_cest.gui.plugin:get_reader
    - id: napari-cest.write
      title: Write NIfTI on the scan's grid
      python_name: napari_cest.gui.plugin:write
    - id: napari-cest.tumour_sample
      title: Generate the tumour phantom
      python_name: napari_cest.gui.plugin:tumour_sample
  widgets:
    - command: napari-cest.workflow
      display_name: CEST workflow
    - command: napari-cest.spectrum
      display_name: Z-spectrum
    - command: napari-cest.study
      display_name: CEST study
      default_dock_area: bottom
      tabify: true
  readers:
    - command: napari-cest.read
      accepts_directories: true
      filename_patterns:
        ["*.nii", "*.nii.gz", "*.dcm", "*.ima", "*.par", "*.rec", "*.fdf", "*.mat", "*.csv", "*2dseq",
         "*.xlsx", "*.cest-project"]
  writers:
    - command: napari-cest.write
      display_name: NIfTI
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii]
    - command: napari-cest.write
      display_name: NIfTI labels
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
  sample_data:
    - command: napari-cest.tumour_sample
      key: tumour
      display_name: Rat brain tumour (simulated)
